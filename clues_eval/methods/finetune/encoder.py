"""What the objectives of an encoder share."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.passes import encode
from clues_eval.errors import InputError
from clues_eval.methods.finetune.training import Lesson, Objective
from clues_eval.text.tokens import Window
from clues_eval.utils.progress import track

T = TypeVar("T")
_CHUNK = 32


class EncoderObjective(Objective[Lesson]):
    def __init__(self, checkpoint: Checkpoint, masked: bool, window: int | None) -> None:
        super().__init__(checkpoint)
        self.checkpoint, self.tokenizer = checkpoint, checkpoint.tokenizer
        if masked:
            require_masked(checkpoint)
        self.model = checkpoint.trainable("masked" if masked else "none")
        self.room = room_in(checkpoint, window)

    def states(self, windows: Sequence[Window]) -> list[torch.Tensor]:
        """The last layer's vector for each token of each window."""
        rows, at = [[token.id for token in window] for window in windows], len(self.tokenizer.opening)
        rows = [row[:at] + self.soft_ids + row[at:] for row in rows]
        states = encode(self.model.base_model, rows, (self.checkpoint, self.pristine_layers))
        return [torch.cat([s[:at], s[at + len(self.soft_ids) :]]) for s in states] if self.soft_ids else states

    def lead_with(self, ids: list[int]) -> None:
        super().lead_with(ids)
        self.room -= len(ids)


def require_masked(checkpoint: Checkpoint) -> None:
    if not checkpoint.is_masked:
        raise InputError(f"the model {checkpoint.name!r} is not a masked language model, which a cloze needs")


def room_in(checkpoint: Checkpoint, window: int | None) -> int:
    """The tokens that fit between the opening and the closing ones."""
    return min(window or checkpoint.window, checkpoint.window) - len(checkpoint.tokenizer.framed([]))


def word_scores(model: Any, states: torch.Tensor) -> torch.Tensor:
    """Log-probabilities over the vocabulary, computed only for the vectors that are read."""
    match model.config.model_type:
        case "bert":
            logits = model.cls(states)
        case "roberta" | "xlm-roberta" | "camembert":
            logits = model.lm_head(states)
        case _:
            logits = _any_head(model, states)
    scores: torch.Tensor = logits.float().log_softmax(-1)
    return scores


def _any_head(model: Any, states: torch.Tensor) -> Any:
    """Each architecture names and wires its masked-word head differently. So the whole model runs on
    one dummy token, and a hook swaps these vectors in for the encoder's output.
    """

    def swap(module: Any, inputs: Any, output: Any) -> Any:
        output.last_hidden_state = states[None]
        return output

    with model.base_model.register_forward_hook(swap):
        return model(input_ids=torch.zeros((1, 1), dtype=torch.long, device=states.device)).logits[0]


def in_chunks(queries: Sequence[T]) -> Iterator[Sequence[T]]:
    """So that memory does not grow with the test set."""
    for start in track(range(0, len(queries), _CHUNK), "predicting"):
        yield queries[start : start + _CHUNK]
