"""Augmentation: a wrapper that gives any method more examples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clues_eval.errors import unknown
from clues_eval.protocol import Example, Method, TaskInfo, Wrapper, group_shots

if TYPE_CHECKING:
    from clues_eval.methods.augment.eda import Eda


def augmented(method: Method, name: str = "eda", /, **settings: Any) -> Method:
    """The method, learning from each example and from altered copies of it. Queries stay as they are."""
    return _Augmented(method, augmenter(name, settings))


def augmenter(name: str, settings: dict[str, Any]) -> "Eda":
    from clues_eval.methods.augment.eda import Eda

    if name != Eda.name:
        raise unknown("augmentation", name, [Eda.name])
    for key in sorted(settings.keys() - Eda.model_fields.keys()):
        raise unknown(f"{name} setting", key, Eda.model_fields)
    return Eda(**settings)


class _Augmented(Wrapper):
    def __init__(self, method: Method, eda: "Eda") -> None:
        self.method, self.eda, self.name = method, eda, eda.name

    def identity(self) -> dict[str, Any]:
        return {"augmentation": self.eda.identity()}

    def examples(self, task: TaskInfo, train: Sequence[Example], seed: int) -> list[Example]:
        copies = (copy for shot in group_shots(train) for copy in self.eda.copies_of(task, shot, seed))
        return [*train, *(example for copy in copies for example in copy.examples)]
