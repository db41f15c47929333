"""The one training loop."""

import math
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import torch
from safetensors.torch import save_model

from clues_eval.backends.hardware import Hardware
from clues_eval.methods.finetune.vocabulary import narrowed
from clues_eval.methods.saving import STATE, WEIGHTS, save_state
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.utils.progress import track

Lesson = TypeVar("Lesson")


@dataclass(frozen=True)
class Recipe:
    optimizer: Literal["adamw", "adamax"]
    learning_rate: float
    head_learning_rate: float
    batch_size: int
    epochs: int
    warmup_steps: int
    decay: bool
    """Whether the rate falls linearly to zero at the last epoch."""
    stop_loss: float
    """Training ends early once an epoch's mean loss is below this."""


class Objective(torch.nn.Module, Generic[Lesson]):
    """A pretrained `model`, any new `head`, and a way to teach and to ask them."""

    model: Any
    origin: tuple[TaskInfo, Sequence[Example], int]
    """The task, demonstrations and seed that it was built with."""
    mends_seams = True
    """False for one that was saved before clozes were made fluent: it has to be asked as it was taught."""

    def __init__(self, hardware: Hardware) -> None:
        super().__init__()
        self.hardware = hardware
        self.pristine_layers = 0
        """How many of the lower layers no training changes."""
        self.soft_ids: list[int] = []
        """A soft prompt's tokens, which go ahead of every input."""
        self.notes: dict[str, Any] = {"items_cut": 0}

    def lead_with(self, ids: list[int]) -> None:
        self.soft_ids = ids

    def lessons(self, example: Example) -> list[Lesson]:
        """None at all for an answer that cannot be located: it must not be taught as "no answer"."""
        raise NotImplementedError

    def loss(self, batch: Sequence[Lesson]) -> torch.Tensor:
        """The sum over the batch."""
        raise NotImplementedError

    def vocabulary(self, lessons: Sequence[Lesson]) -> set[int] | None:
        """The only tokens whose vectors the loss depends on, where that is known."""
        return None

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        raise NotImplementedError

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self.eval()
        self.notes["items_cut"] = 0
        with torch.inference_mode(), self.hardware.autocast():
            return self.answer(queries)

    def save(self, folder: str | os.PathLike[str]) -> None:
        task, examples, seed = self.origin
        save_state(Path(folder) / STATE, task, examples, seed=seed, mends_seams=self.mends_seams)
        save_model(self, str(Path(folder) / WEIGHTS))

    def facts(self) -> dict[str, Any]:
        return self.hardware.facts(self) | self.notes


def choice_loss(margins: torch.Tensor, gold: list[int], max_answers: int | None, may_be_empty: bool) -> torch.Tensor:
    """Margins are scores relative to "no answer". Any of the gold options counts as right."""
    if max_answers is None:
        targets = torch.zeros_like(margins)
        targets[gold] = 1
        return torch.nn.functional.binary_cross_entropy_with_logits(margins, targets, reduction="sum")
    nothing = margins.new_zeros(1)
    everything = torch.cat([margins, nothing]) if may_be_empty else margins
    return everything.logsumexp(0) - (margins[gold] if gold else nothing).logsumexp(0)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Covers head initialisation and dropout, and leaves the caller's generator as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def train(objective: Objective[Any], examples: Sequence[Example], recipe: Recipe, seed: int) -> None:
    by_example = [objective.lessons(example) for example in examples]
    lessons = [lesson for some in by_example for lesson in some]
    objective.notes |= {"examples_skipped": by_example.count([]), "steps": objective.notes.get("steps", 0)}
    if examples and not lessons:
        raise ValueError("no training answer could be found in its context, so there is nothing to learn from")
    if not lessons or not recipe.epochs:
        objective.requires_grad_(False)
        return
    with narrowed(objective.model, objective.vocabulary(lessons)):
        _descend(objective, lessons, recipe, seed)


def _descend(objective: Objective[Lesson], lessons: list[Lesson], recipe: Recipe, seed: int) -> None:
    optimizer = _optimizer(objective, recipe)
    total = recipe.epochs * math.ceil(len(lessons) / recipe.batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate(step, total, recipe))
    hardware, order = objective.hardware, random.Random(seed)
    scaler = torch.amp.GradScaler(torch.device(hardware.device).type, enabled=hardware.dtype == "float16")
    objective.train()
    for epoch in track(range(recipe.epochs), "training"):
        order.shuffle(lessons)
        mean_loss = 0.0
        for start in range(0, len(lessons), recipe.batch_size):
            batch = lessons[start : start + recipe.batch_size]
            with hardware.autocast():
                loss = objective.loss(batch)
            scaler.scale(loss / len(batch)).backward()
            scaler.unscale_(optimizer)
            torch.nn.utils.clip_grad_norm_(objective.parameters(), 1.0)
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            optimizer.zero_grad()
            mean_loss += loss.item() / len(lessons)
            objective.notes["steps"] += 1
        if not math.isfinite(mean_loss):
            raise ValueError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
        objective.notes |= {"epochs": epoch + 1, "final_loss": round(mean_loss, 4)}
        if mean_loss < recipe.stop_loss:
            break


def _optimizer(objective: Objective[Any], recipe: Recipe) -> torch.optim.Optimizer:
    named = [(name, p) for name, p in objective.named_parameters() if p.requires_grad]
    groups = [
        {"params": [p for name, p in named if not name.startswith("head.")], "lr": recipe.learning_rate},
        {"params": [p for name, p in named if name.startswith("head.")], "lr": recipe.head_learning_rate},
    ]
    return torch.optim.Adamax(groups) if recipe.optimizer == "adamax" else torch.optim.AdamW(groups, fused=True)


def _rate(step: int, total: int, recipe: Recipe) -> float:
    warm = min(1.0, (step + 1) / (recipe.warmup_steps + 1))
    return warm * (1 - step / total) if recipe.decay else warm
