"""What every trained method implements: features, a loss, and a way to answer."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from safetensors.torch import load_file, save_file

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.hardware import Hardware
from clues_eval.backends.pretrained import PretrainedModel
from clues_eval.backends.training import Recipe
from clues_eval.methods.saving import STATE, WEIGHTS, save_state
from clues_eval.protocol import Example, Prediction, Query, TaskInfo

Features = TypeVar("Features")
Backend = TypeVar("Backend", bound=PretrainedModel)
_RENAMED_WEIGHTS = {"soft_prompt": "model.soft_prompt.embedding.weight"}


class Objective(torch.nn.Module, Generic[Features]):
    """A model with any new `head`, a loss to train them by, and a way to answer with them. It is a `Predictor`."""

    def __init__(self, hardware: Hardware, task: TaskInfo) -> None:
        super().__init__()
        self.hardware, self.task = hardware, task
        self.notes: dict[str, Any] = {"items_cut": 0}

    def featurize(self, example: Example) -> list[Features]:
        """Turn an example into training features.

        Returns an empty list if its answer is not in the context, so that it is not learned as "no answer".
        """
        raise NotImplementedError

    def loss(self, batch: Sequence[Features]) -> torch.Tensor:
        """The loss, summed over the batch."""
        raise NotImplementedError

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        """Predict, and count the queries that were too long in `notes`."""
        raise NotImplementedError

    def optimize(self, features: Sequence[Features], recipe: Recipe, seed: int) -> dict[str, Any]:
        """Run the training loop, and return its facts."""
        raise NotImplementedError

    def fit(self, examples: Sequence[Example], recipe: Recipe, seed: int) -> None:
        """Train on the examples whose answers can be located, and count the others."""
        by_example = [self.featurize(example) for example in examples]
        features = [one for some in by_example for one in some]
        if examples and not features:
            raise ValueError("no training answer could be found in its context, so there is nothing to learn from")
        facts = self.optimize(features, recipe, seed)
        steps = self.notes.get("steps", 0) + facts["steps"]
        self.notes |= {"examples_skipped": by_example.count([]), **facts, "steps": steps}

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self.eval()
        self.notes["items_cut"] = 0
        with torch.inference_mode():
            return self.answer(queries)

    def facts(self) -> dict[str, Any]:
        untrained = {"trainable_parameters": 0} if self.notes.get("steps") == 0 else {}
        return self.hardware.facts(self) | untrained | self.notes


class PretrainedObjective(Objective[Features], Generic[Features, Backend]):
    """An objective over a pretrained model. It saves only the weights that it may have changed."""

    def __init__(self, backend: Backend, task: TaskInfo) -> None:
        super().__init__(backend.checkpoint, task)
        self.backend, self.model, self.tokenizer = backend, backend.model, backend.tokenizer
        self.seed, self.demonstrations = 0, list[Example]()
        # A saved model has to be asked as it was trained, and older ones were trained without these.
        self.fluent_clozes = self.segment_ids = True

    @property
    def checkpoint(self) -> Checkpoint:
        return self.backend.checkpoint

    def vocabulary(self, features: Sequence[Features]) -> set[int] | None:
        """The only tokens whose embeddings the loss depends on, where that is known."""
        return None

    def optimize(self, features: Sequence[Features], recipe: Recipe, seed: int) -> dict[str, Any]:
        head, vocabulary = getattr(self, "head", None), self.vocabulary(features) if features else None
        return self.backend.train(features, self.loss, recipe, seed=seed, head=head, vocabulary=vocabulary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        flags = {"mends_seams": self.fluent_clozes, "segment_ids": self.segment_ids}
        save_state(Path(folder) / STATE, self.task, self.demonstrations, seed=self.seed, **flags)
        save_file({name: weights.detach().contiguous() for name, weights in self._trainable()}, Path(folder) / WEIGHTS)

    def load_weights(self, folder: str | os.PathLike[str]) -> None:
        """Restore the trainable weights. An older file also holds the frozen ones, which the checkpoint has too."""
        stored = {
            _RENAMED_WEIGHTS.get(name, name): values for name, values in load_file(Path(folder) / WEIGHTS).items()
        }
        # Tied weights are stored under any one of their names.
        found = {p: stored[name] for name, p in self.named_parameters(remove_duplicate=False) if name in stored}
        for name, parameter in self._trainable():
            if parameter not in found or found[parameter].shape != parameter.shape:
                raise ValueError(f"{WEIGHTS} lacks the weights {name}, or they have another shape")
            parameter.data.copy_(found[parameter])

    def _trainable(self) -> list[tuple[str, torch.nn.Parameter]]:
        return [(name, parameter) for name, parameter in self.named_parameters() if parameter.requires_grad]


def choice_loss(margins: torch.Tensor, gold: list[int], max_answers: int | None, may_be_empty: bool) -> torch.Tensor:
    """The loss of choosing among options. Margins are logits relative to "no answer"; any gold option is right."""
    if max_answers is None:
        targets = torch.zeros_like(margins)
        targets[gold] = 1
        return torch.nn.functional.binary_cross_entropy_with_logits(margins, targets, reduction="sum")
    nothing = margins.new_zeros(1)
    everything = torch.cat([margins, nothing]) if may_be_empty else margins
    return everything.logsumexp(0) - (margins[gold] if gold else nothing).logsumexp(0)
