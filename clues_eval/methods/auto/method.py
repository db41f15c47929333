"""The settings of `auto`, and its choice of a recipe for each kind of task."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from clues_eval.methods.base import WithModel
from clues_eval.protocol import Example, Predictor, TaskInfo
from clues_eval.utils.progress import note

_ENGLISH = "FacebookAI/roberta-large"
Part = Literal["tuning", "similarity", "calibration", "typing", "pointing", "aliases", "abstaining"]


def _listed(parts: Any) -> Any:
    return [part.strip() for part in parts.split(",")] if isinstance(parts, str) else parts


class Auto(WithModel):
    """Picks a recipe by the task's kind, on one masked language model. The one to start with on CLUES."""

    model: str = _ENGLISH
    window: Annotated[int, Field(ge=32)] | None = None
    without: Annotated[tuple[Part, ...], BeforeValidator(_listed)] = ()

    name: ClassVar[str] = "auto"

    def version_on(self, task: TaskInfo) -> int | None:
        """Version 1 ran models other than BERT and RoBERTa by slower paths, which gave slightly other results."""
        from clues_eval.backends import first_release

        checkpoint = self.checkpoint()
        same_path = first_release.had_known_head(checkpoint) if task.labels else first_release.was_packed(checkpoint)
        return None if same_path and not first_release.had_other_length(checkpoint, self.window) else 2

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.backends import MaskedLM
        from clues_eval.backends.first_release import FirstReleaseMaskedLM
        from clues_eval.methods.auto.backbone import Backbone
        from clues_eval.methods.auto.comprehension import Comprehension
        from clues_eval.methods.auto.entities import EntityFinder
        from clues_eval.methods.auto.labels import LabelClassifier

        if self.model == _ENGLISH and not task.language.startswith("en"):
            note(f"{task.name} is not in English, and {_ENGLISH} is; name a masked model of its language with --model.")
        kind = FirstReleaseMaskedLM if self._as_first_released else MaskedLM
        backbone = Backbone(kind(self.checkpoint(), max_length=self.window))
        if task.labels:
            return LabelClassifier(backbone, task, train, self.without, seed)
        return (EntityFinder if task.kind == "ner" else Comprehension)(backbone, task, train, self.without)
