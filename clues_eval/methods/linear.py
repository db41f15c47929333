"""Label tasks as a linear model over fixed features. Each method supplies the features."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from clues_eval.methods.base import BuiltIn
from clues_eval.models.choice import choose
from clues_eval.saving import STATE, WEIGHTS, load_state, save_state
from clues_eval.types import Example, Kind, Prediction, Predictor, Query, TaskInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NEVER = -30.0
"""The logit of a label that no training example has."""


class Features(Protocol):
    def __call__(self, queries: Sequence[Query]) -> Any:
        """A matrix with a row for each query."""

    def state(self) -> dict[str, Any]:
        """As JSON."""

    def facts(self) -> dict[str, Any]: ...


@dataclass
class LinearPredictor:
    task: TaskInfo
    features: Features
    weights: "NDArray[Any]"
    """(features, labels), with one more label for the empty set where a single-label task allows it."""
    bias: "NDArray[Any]"

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        from scipy.special import log_softmax

        logits = self.features(queries) @ self.weights + self.bias
        if self.task.max_answers == 1:
            logits = logits - logits[:, -1:] if self.task.allows_empty else log_softmax(logits, axis=1)
        return [choose(dict(zip(self.task.labels, row, strict=False)), self.task) for row in logits.tolist()]

    def facts(self) -> dict[str, Any]:
        return self.features.facts() | {"trainable_parameters": self.weights.size + self.bias.size}

    def save(self, folder: str | os.PathLike[str]) -> None:
        from safetensors.numpy import save_file

        save_state(Path(folder) / STATE, self.task, features=self.features.state())
        save_file({"weights": self.weights, "bias": self.bias}, Path(folder) / WEIGHTS)


class Linear(BuiltIn):
    kinds: ClassVar[tuple[Kind, ...]] = ("classification", "pair")

    def features(self, queries: Sequence[Query], state: Mapping[str, Any] | None) -> Features:
        """Fitted on the training queries, or restored from a saved state."""
        raise NotImplementedError

    def solve(self, rows: Any, classes: Sequence[int]) -> tuple[Any, Any]:
        """Weights (classes, features) and biases, for the two or more classes that occur, in order."""
        import numpy as np
        from sklearn.linear_model import LogisticRegression

        # Rows have unit length, for which the usual C = 1 would keep every probability near chance.
        model = LogisticRegression(C=20, max_iter=1000).fit(rows, classes)
        if len(model.classes_) > 2:
            return model.coef_, model.intercept_
        return np.vstack([0 * model.coef_, model.coef_]), np.hstack([0, model.intercept_])

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        import numpy as np

        if not task.labels or not train:
            raise ValueError(f"{self.name} needs a task with labels, and at least one example")
        queries = [example.query for example in train]
        features = self.features(queries, None)
        rows = features(queries)
        if task.max_answers == 1:
            classes = [task.labels.index(min(e.answer)) if e.answer else len(task.labels) for e in train]
            logits = self._logits(rows, classes, len(task.labels) + task.allows_empty)
        else:
            each = (self._logits(rows, [int(label in e.answer) for e in train], 2) for label in task.labels)
            logits = np.stack([both[1] - both[0] for both in each])
        return LinearPredictor(task, features, np.ascontiguousarray(logits[:, :-1].T), logits[:, -1].copy())

    def _logits(self, rows: Any, classes: Sequence[int], count: int) -> Any:
        """For each of `count` classes, its weights and then its bias."""
        import numpy as np

        logits, present = np.zeros((count, rows.shape[1] + 1)), sorted(set(classes))
        logits[:, -1] = _NEVER
        logits[present] = np.column_stack(self.solve(rows, classes)) if len(present) > 1 else 0
        return logits

    def load(self, folder: str | os.PathLike[str]) -> Predictor:
        from safetensors.numpy import load_file

        task, _, stored = load_state(Path(folder) / STATE)
        return LinearPredictor(task, self.features([], stored["features"]), **load_file(Path(folder) / WEIGHTS))
