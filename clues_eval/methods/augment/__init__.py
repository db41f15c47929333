"""Data augmentation: a wrapper that adds altered copies of the training examples for any method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clues_eval.errors import unknown
from clues_eval.protocol import Example, Method, TaskInfo, Wrapper, group_shots

if TYPE_CHECKING:
    from clues_eval.methods.augment.eda import Eda


def augmented(method: Method, name: str = "eda", /, **settings: Any) -> Method:
    """Wrap a method so that it learns from altered copies of its examples too. Test queries are not altered.

    Args:
        method: The method to wrap.
        name: The augmentation. The only one is "eda" (Wei and Zou 2019).
        **settings: `copies` for each context; the rates `replace`, `insert`, `swap` and `delete`, where 0 turns an
            operation off; and `synonyms`, a file to use instead of WordNet or Cilin.

    Returns:
        A method, whose runs are named as in "tfidf+eda".

    Example:
        >>> method = clues_eval.augmented(clues_eval.load_method("tfidf"), copies=4, replace=0, insert=0)
        >>> clues_eval.evaluate(method, "starter", tasks=["sentiment"], shots=[10], splits=[1]).label
        'tfidf+eda'
    """
    return _Augmented(method, augmenter(name, settings))


def augmenter(name: str, settings: dict[str, Any]) -> "Eda":
    """Build the augmentation of this name. An unknown name or setting raises `InputError`."""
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
