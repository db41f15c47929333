"""Nearest neighbours: a text gets the label of the training texts that are most like it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clues_eval.methods.choice import choose
from clues_eval.protocol import Example, Prediction, Query, TaskInfo

_CHUNK = 256
_PRIOR_VOTE = 1e-3  # decides, by the labels' frequencies, where a text shares no term with any example


class Neighbours:
    """Predicts by a vote of the `count` nearest examples, each weighted by its cosine similarity.

    `features` must give sparse rows of unit length.
    """

    def __init__(
        self, task: TaskInfo, features: Callable[[Sequence[Query]], Any], train: Sequence[Example], count: int
    ) -> None:
        self.task, self.features, self.count = task, features, count
        self.train_columns = features([example.query for example in train]).T.tocsr()
        self.one_hot = np.array(
            [[name in (e.answer or {""}) for name in (*task.labels, "")] for e in train], dtype=float
        )

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        chunks = (queries[start : start + _CHUNK] for start in range(0, len(queries), _CHUNK))
        return [self._vote(row) for chunk in chunks for row in (self.features(chunk) @ self.train_columns).toarray()]

    def _vote(self, cosines: Any) -> Prediction:
        nearest = np.argsort(-cosines, kind="stable")[: self.count]
        votes = cosines[nearest] @ self.one_hot[nearest] + _PRIOR_VOTE * self.one_hot.mean(0)
        shares = np.clip(votes / (cosines[nearest].sum() + _PRIOR_VOTE), 1e-9, 1 - 1e-9)
        rival = 1 - shares if self.task.max_answers is None else shares[-1] if self.task.allows_empty else 1
        return choose(dict(zip(self.task.labels, np.log(shares / rival).tolist(), strict=False)), self.task)

    def facts(self) -> dict[str, Any]:
        return {"trainable_parameters": 0}
