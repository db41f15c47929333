"""Label tasks as a linear model over fixed features. Each method supplies the features."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from clues_eval.methods.base import BuiltIn
from clues_eval.methods.choice import choose
from clues_eval.methods.saving import STATE, WEIGHTS, load_state, save_state
from clues_eval.protocol import Example, Kind, Prediction, Predictor, Query, TaskInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NEVER = -30.0
"""The logit of a label that no training example has."""


class Features(Protocol):
    def rows(self, queries: Sequence[Query]) -> Any:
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

        logits = self.features.rows(queries) @ self.weights + self.bias
        if self.task.max_answers == 1:
            logits = logits - logits[:, -1:] if self.task.allows_empty else log_softmax(logits, axis=1)
        return [choose(dict(zip(self.task.labels, row, strict=False)), self.task) for row in logits.tolist()]

    def facts(self) -> dict[str, Any]:
        facts = self.features.facts()
        return facts | {
            "trainable_parameters": facts.get("trainable_parameters", 0) + self.weights.size + self.bias.size
        }


class _StorablePredictor(LinearPredictor):
    def save(self, folder: str | os.PathLike[str]) -> None:
        from safetensors.numpy import save_file

        save_state(Path(folder) / STATE, self.task, features=self.features.state())
        save_file({"weights": self.weights, "bias": self.bias}, Path(folder) / WEIGHTS)


def both_classes(model: Any) -> tuple[Any, Any]:
    """A fitted model's weights and biases, with a row for each class even where there are only two."""
    import numpy as np

    if len(model.classes_) > 2:
        return model.coef_, model.intercept_
    return np.vstack([0 * model.coef_, model.coef_]), np.hstack([0, model.intercept_])


class Linear(BuiltIn):
    kinds: ClassVar[tuple[Kind, ...]] = ("classification", "pair")

    @property
    def stores_features(self) -> bool:
        """Whether their `state` is enough to restore them."""
        return True

    def features(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Features:
        raise NotImplementedError

    def restored(self, state: Mapping[str, Any]) -> Features:
        raise NotImplementedError

    def solve(self, rows: Any, classes: Sequence[int]) -> tuple[Any, Any]:
        """Weights (classes, features) and biases, for the two or more classes that occur, in order."""
        from sklearn.linear_model import LogisticRegression

        # Rows have unit length, for which the usual C = 1 would keep every probability near chance.
        return both_classes(LogisticRegression(C=20, max_iter=1000).fit(rows, classes))

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        if not task.labels or not train:
            raise ValueError(f"{self.name} needs a task with labels, and at least one example")
        return self.predictor(task, self.features(task, train, seed), train)

    def predictor(self, task: TaskInfo, features: Features, train: Sequence[Example]) -> Predictor:
        import numpy as np

        rows = features.rows([example.query for example in train])
        if task.max_answers == 1:
            classes = [task.labels.index(min(e.answer)) if e.answer else len(task.labels) for e in train]
            logits = self._logits(rows, classes, len(task.labels) + task.allows_empty)
        else:
            each = (self._logits(rows, [int(label in e.answer) for e in train], 2) for label in task.labels)
            logits = np.stack([both[1] - both[0] for both in each])
        kind = _StorablePredictor if self.stores_features else LinearPredictor
        return kind(task, features, np.ascontiguousarray(logits[:, :-1].T), logits[:, -1].copy())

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
        return _StorablePredictor(task, self.restored(stored["features"]), **load_file(Path(folder) / WEIGHTS))
