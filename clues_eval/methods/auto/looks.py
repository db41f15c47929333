"""One pass of the frozen model, with everything inside it laid open."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from clues_eval.backends.cache import remembered
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.passes import additive, attending, packable, position_ids
from clues_eval.errors import InputError
from clues_eval.methods.finetune.encoder import require_masked, room_in, word_scores
from clues_eval.text.spans import is_unspaced
from clues_eval.text.tokens import Token, masks

Kept = TypeVar("Kept", bound=tuple[torch.Tensor, ...])
_LARGEST = 60_000  # that half precision holds


class Look(NamedTuple):
    """The trunk is the text with the opening token. The masks are those of the trunk and of each branch, in order."""

    states: torch.Tensor
    """(layers + 1, trunk, width)"""
    to_previous: torch.Tensor
    """(heads, trunk): the attention of each token to the one before it; heads count over all layers."""
    to_next: torch.Tensor
    gaps: torch.Tensor
    """(layers + 1, masks, width)"""
    pointing: torch.Tensor
    """(masks, heads, trunk): the attention of each mask."""


class Backbone:
    def __init__(self, checkpoint: Checkpoint, window: int | None) -> None:
        require_masked(checkpoint)
        self.checkpoint, self.tokenizer = checkpoint, checkpoint.tokenizer
        self.model, self.window, self.room = checkpoint.frozen("masked"), window, room_in(checkpoint, window)

    def keep(self, read: Callable[..., Kept], *arguments: Any) -> Kept:
        """`read(self, *arguments)`, computed once for all cells, and stored in half the space."""

        def compact() -> Any:
            return tuple(part.cpu().clamp(-_LARGEST, _LARGEST).half() for part in read(self, *arguments))

        parts = remembered(self.checkpoint, (read, self.room, *arguments), compact)
        return tuple(part.float() for part in parts)  # type: ignore[return-value]

    def facts(self, *weights: torch.Tensor) -> dict[str, Any]:
        return self.checkpoint.facts(self.model) | {"trainable_parameters": sum(some.numel() for some in weights)}

    def filler(self, word: str) -> list[int]:
        """Its tokens as they would stand in a gap."""
        spelled = word if is_unspaced(word[:1]) else f" {word}"
        return self.tokenizer.ids(spelled) or [self.tokenizer.padding]

    def word_scores(self, gaps: torch.Tensor) -> torch.Tensor:
        return word_scores(self.model, gaps)

    def look(self, text: Sequence[Token], branches: Sequence[Sequence[Token]] = ((),)) -> Look:
        """Each branch continues the text, and sees no other. The text sees the first.

        Where the architecture allows, all go in one pass, which reads the text once.
        """
        trunk = [*map(Token, self.tokenizer.opening), *text]
        closed = [[*branch, *map(Token, self.tokenizer.closing)] for branch in branches]
        if packable(self.model.config):
            return self._pass(trunk, closed)
        looks = [self._pass(trunk, [branch]) for branch in closed]
        gaps, pointing = torch.cat([look.gaps for look in looks], 1), torch.cat([look.pointing for look in looks])
        return looks[0]._replace(gaps=gaps, pointing=pointing)

    def _pass(self, trunk: list[Token], branches: list[list[Token]]) -> Look:
        base, size = self.model.base_model, len(trunk)
        tokens = [token for part in (trunk, *branches) for token in part]
        inputs = {"input_ids": torch.tensor([[token.id for token in tokens]], device=base.device)}
        if len(branches) > 1:
            owners = torch.repeat_interleave(torch.tensor([size, *map(len, branches)], device=base.device))
            visible = (owners == 0) | (owners == owners[:, None].clamp(min=1))
            positions = [*range(size), *(size + index for branch in branches for index in range(len(branch)))]
            inputs |= {"attention_mask": additive(visible, base.dtype), "position_ids": position_ids(base, positions)}
        with attending(base, "eager"):  # the fused kernels do not give their weights
            output = base(**inputs, output_attentions=True, output_hidden_states=True)
        layers, gaps = getattr(output, "attentions", None) or (), masks(tokens)
        if {layer.shape[2:] for layer in layers} != {(len(tokens), len(tokens))}:
            raise InputError(f"auto reads full attention, which {self.checkpoint.name!r} does not give; try prompt-ft")
        states = torch.cat(output.hidden_states).float()
        own = torch.arange(size)
        return Look(
            states[:, :size],
            torch.cat([layer[0][:, own, (own - 1).clamp(min=0)] for layer in layers]).float(),
            torch.cat([layer[0][:, own, (own + 1).clamp(max=len(tokens) - 1)] for layer in layers]).float(),
            states[:, gaps],
            torch.cat([layer[0][:, gaps, :size] for layer in layers]).transpose(0, 1).float(),
        )


def at_depths(states: torch.Tensor, *depths: float) -> torch.Tensor:
    """The vectors of the layers this far up, side by side: (tokens, depths × width)."""
    return torch.cat([states[max(1, round(depth * (len(states) - 1)))] for depth in depths], -1)
