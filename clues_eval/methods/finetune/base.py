"""Settings and steps common to the fine-tuning families."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from clues_eval.errors import InputError
from clues_eval.methods.base import Count, WithModel
from clues_eval.methods.saving import STATE, WEIGHTS, load_state
from clues_eval.protocol import Example, Predictor, TaskInfo

if TYPE_CHECKING:
    from clues_eval.methods.finetune.training import Objective

# Few, new weights need far higher rates than pretrained ones.
_RATES = {"lora": {"learning_rate": 3e-4}, "soft-prompt": {"learning_rate": 1e-2}}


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
    tuning: Literal["full", "top", "probe", "lora", "lp-ft", "soft-prompt"] = "full"
    layers: Count | None = None
    rank: Count = 8
    prompt_tokens: Count = 20

    added: ClassVar[set[str]] = {"tuning", "layers", "rank", "prompt_tokens"}
    version: ClassVar[int] = 2
    recipes: ClassVar[dict[str, dict[str, Any]]]

    def objective(self, task: TaskInfo, shown: Sequence[Example], seed: int) -> "Objective[Any]":
        raise NotImplementedError

    def chosen_recipe(self) -> dict[str, Any]:
        return self.recipes[self.recipe]

    def version_on(self, task: TaskInfo) -> int | None:
        """Version 2 probed such models through their dropout."""
        if self.tuning not in ("probe", "lp-ft"):
            return None
        from clues_eval.backends.passes import packable

        return None if packable(self.checkpoint().config) else 3

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.methods.finetune import regimes, training

        given = self.model_dump(include={"learning_rate", "batch_size", "epochs", "stop_loss"}, exclude_none=True)
        recipe: dict[str, Any] = self.chosen_recipe() | _RATES.get(self.tuning, {}) | given
        if self.tuning == "probe" and self.learning_rate:
            recipe["head_learning_rate"] = self.learning_rate
        with training.seeded(seed):
            objective = self._prepared(task, self.shown(train), seed)
            training.train(objective, train, training.Recipe(**recipe), seed)
            if self.tuning == "lp-ft" and train and recipe["epochs"]:
                regimes.tune_all(objective)
                training.train(objective, train, training.Recipe(**recipe), seed)
        objective.origin = task, self.shown(train), seed
        return objective

    def _prepared(self, task: TaskInfo, shown: Sequence[Example], seed: int) -> "Objective[Any]":
        from clues_eval.methods.finetune import regimes

        checkpoint = self.checkpoint()
        if self.tuning != "full" and checkpoint.config.is_encoder_decoder:
            raise InputError(f"tuning={self.tuning} takes an encoder or a decoder, and {self.model!r} is both")
        if self.tuning == "soft-prompt" and 2 * self.prompt_tokens > (self.window or checkpoint.window):
            raise InputError(f"prompt_tokens={self.prompt_tokens} would take more than half of the window")
        objective = self.objective(task, shown, seed)
        match self.tuning:
            case "full":
                regimes.tune_all(objective)
            case "top":
                regimes.tune_top(objective, self.layers or 2)
            case "lora":
                regimes.tune_lora(objective, self.layers, self.rank)
            case "soft-prompt":
                regimes.tune_soft_prompt(objective, self.prompt_tokens)
            case "probe" | "lp-ft":
                regimes.tune_probe(objective)
        return objective

    def shown(self, train: Sequence[Example]) -> Sequence[Example]:
        """The examples that a fitted model still needs, as demonstrations."""
        return ()

    def load(self, folder: str | os.PathLike[str]) -> Predictor:
        from safetensors.torch import load_model

        from clues_eval.backends.checkpoint import release

        task, shown, stored = load_state(Path(folder) / STATE)
        objective = self._prepared(task, shown, stored["seed"])
        release(objective.model)  # so that loading writes to no shared weight
        if self.tuning == "lp-ft":  # its second stage changed every layer
            objective.pristine_layers = 0
        load_model(objective, Path(folder) / WEIGHTS, device=self.checkpoint().device)
        objective.origin = task, shown, stored["seed"]
        objective.mends_seams = stored.get("mends_seams", False)
        return objective

    def reader(self, task: TaskInfo, prompted: bool) -> "Objective[Any]":
        """Tagging where a question has any number of spans for an answer, else a span head."""
        from clues_eval.methods.finetune.span_heads import SpanObjective, TaggingObjective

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
