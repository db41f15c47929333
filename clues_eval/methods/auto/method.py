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
    """Picks a recipe by the task's kind, on one masked language model. The one to start with."""

    model: str = _ENGLISH
    window: Annotated[int, Field(ge=32)] | None = None
    without: Annotated[tuple[Part, ...], BeforeValidator(_listed)] = ()

    name: ClassVar[str] = "auto"

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.methods.auto.comprehension import Comprehension
        from clues_eval.methods.auto.entities import EntityFinder
        from clues_eval.methods.auto.looks import Backbone

        if self.model == _ENGLISH and not task.language.startswith("en"):
            note(f"{task.name} is not in English, and {_ENGLISH} is; name a masked model of its language with --model.")
        backbone = Backbone(self.checkpoint(), self.window)
        if task.labels:
            from clues_eval.methods.auto.tuned_labels import Labeller

            return Labeller(backbone, task, train, self.without, seed)
        return (EntityFinder if task.kind == "ner" else Comprehension)(backbone, task, train, self.without)
