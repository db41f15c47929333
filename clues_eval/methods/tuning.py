"""Settings and steps common to the fine-tuning families."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from clues_eval.methods.base import Count, WithModel
from clues_eval.saving import STATE, WEIGHTS, load_state
from clues_eval.types import Example, Predictor, TaskInfo

if TYPE_CHECKING:
    from clues_eval.models.training import Objective


class FineTuning(WithModel):
    """A setting left as None takes its value from the recipe."""

    model: str = "FacebookAI/roberta-base"
    recipe: Literal["default", "clues"] = "default"
    learning_rate: Annotated[float, Field(gt=0)] | None = None
    batch_size: Count | None = None
    epochs: Annotated[int, Field(ge=0)] | None = None
    stop_loss: Annotated[float, Field(ge=0)] | None = None
    max_answer_tokens: Count = 20
    window: Annotated[int, Field(ge=16)] | None = None

    version: ClassVar[int] = 2
    recipes: ClassVar[dict[str, dict[str, Any]]]

    def objective(self, task: TaskInfo, shown: Sequence[Example], seed: int) -> "Objective[Any]":
        raise NotImplementedError

    def chosen_recipe(self) -> dict[str, Any]:
        return self.recipes[self.recipe]

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.models import training

        given = self.model_dump(include={"learning_rate", "batch_size", "epochs", "stop_loss"}, exclude_none=True)
        with training.seeded(seed):
            objective = self._prepared(task, self.shown(train), seed)
            training.train(objective, train, training.Recipe(**self.chosen_recipe() | given), seed)
        objective.origin = task, self.shown(train), seed
        return objective

    def _prepared(self, task: TaskInfo, shown: Sequence[Example], seed: int) -> "Objective[Any]":
        from clues_eval.models.regimes import tune_all

        objective = self.objective(task, shown, seed)
        tune_all(objective)
        return objective

    def shown(self, train: Sequence[Example]) -> Sequence[Example]:
        """The examples that a fitted model still needs, as demonstrations."""
        return ()

    def load(self, folder: str | os.PathLike[str]) -> Predictor:
        from safetensors.torch import load_model

        task, shown, stored = load_state(Path(folder) / STATE)
        objective = self._prepared(task, shown, stored["seed"])
        load_model(objective, Path(folder) / WEIGHTS, device=self.checkpoint().device)
        objective.origin = task, shown, stored["seed"]
        objective.mends_seams = stored.get("mends_seams", False)
        return objective

    def reader(self, task: TaskInfo, prompted: bool) -> "Objective[Any]":
        """Tagging where a question has any number of spans for an answer, else a span head."""
        from clues_eval.models.reading import SpanObjective, TaggingObjective

        if task.max_answers is None and not task.labels:
            return TaggingObjective(self.checkpoint(), task, prompted, self.window)
        return SpanObjective(self.checkpoint(), task, prompted, self.window, self.max_answer_tokens)


# Long training at a low, warmed-up rate is what makes few-shot fine-tuning stable (Mosbach et al. 2021).
# With no validation set, the only signal to stop on is the training loss.
UNTIL_FITTED: dict[str, Any] = {
    "optimizer": "adamw",
    "learning_rate": 3e-5,
    "head_learning_rate": 1e-3,
    "batch_size": 4,
    "epochs": 20,
    "warmup_steps": 8,
    "decay": False,
    "stop_loss": 0.1,
}
