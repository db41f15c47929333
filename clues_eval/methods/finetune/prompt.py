from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from clues_eval.errors import InputError
from clues_eval.methods.finetune.base import UNTIL_FITTED, FineTuning
from clues_eval.protocol import Example, TaskInfo

if TYPE_CHECKING:
    from clues_eval.methods.finetune.training import Objective


class PromptFineTuning(FineTuning):
    """Fine-tunes a masked language model through the task's cloze, or a decoder through its prompt."""

    demonstrations: bool | None = None

    name: ClassVar[str] = "prompt-ft"
    recipes: ClassVar[dict[str, dict[str, Any]]] = {
        # The pretrained head already works, so it takes LM-BFF's gentler rate.
        "default": UNTIL_FITTED | {"learning_rate": 1e-5},
        "clues": {
            "optimizer": "adamw",
            "learning_rate": 1e-5,
            "head_learning_rate": 1e-3,
            "batch_size": 8,
            "epochs": 20,
            "warmup_steps": 0,
            "decay": True,
            "stop_loss": 0.0,
        },
    }

    def shown(self, train: Sequence[Example]) -> Sequence[Example]:
        wanted = self.recipe == "clues" if self.demonstrations is None else self.demonstrations
        return train if wanted else ()

    def objective(self, task: TaskInfo, shown: Sequence[Example], seed: int) -> "Objective[Any]":
        from clues_eval.methods.finetune.cloze import ClozeObjective
        from clues_eval.methods.finetune.generation import GenerationObjective

        checkpoint = self.checkpoint()
        if not checkpoint.is_masked and not checkpoint.config.is_encoder_decoder:
            if shown:
                raise InputError("demonstrations are for a masked model; add --set demonstrations=false")
            return GenerationObjective(checkpoint, task, self.window, self.max_answer_tokens)
        if not (task.labels or task.placeholder):
            return self.reader(task, prompted=True)
        return ClozeObjective(checkpoint, task, self.window, shown, seed)
