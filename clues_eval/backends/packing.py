"""Laying an encoder's inputs out as tensors: padded rows, or several texts packed into one row."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import torch

from clues_eval.backends import capabilities
from clues_eval.backends.batching import pad
from clues_eval.text.tokens import CONTROL, Tokenizer, Window


class EncoderInput(NamedTuple):
    """The token ids of one text, special tokens included."""

    ids: tuple[int, ...]
    second_segment: int | None = None
    """The index from which `token_type_ids` are 1."""
    suffix_lengths: tuple[int, ...] = ()
    """If the ids end in several alternative suffixes, their lengths.

    Each suffix continues the text and sees no other, and the text sees the first. So one pass serves them all.
    """


def encoder_input(tokenizer: Tokenizer, window: Window, split_at: Literal["first", "last"] | None) -> EncoderInput:
    """The second segment starts after the first or the last separator inside the window, if the model has segments."""
    ids = tuple(token.id for token in window)
    separators = [index for index, token in enumerate(window) if token.field == CONTROL]
    if not (split_at and separators and tokenizer.has_segment_ids):
        return EncoderInput(ids)
    return EncoderInput(ids, separators[0 if split_at == "first" else -1] + 1)


class Batch:
    """The arguments of one forward pass. Each of `rows` lists the inputs that are concatenated in that row.

    The rows are padded to the longest, or to `width` if that is more.
    """

    def __init__(self, model: Any, rows: Sequence[Sequence[EncoderInput]], width: int = 0) -> None:
        self.rows, self.device, self.width = rows, model.device, width
        ids = [[token for text in row for token in text.ids] for row in rows]
        padding = getattr(model.config.get_text_config(), "pad_token_id", None) or 0
        self.arguments: dict[str, Any] = {"input_ids": self._padded(ids, padding)}
        if capabilities.accepts(model, "use_cache"):
            self.arguments["use_cache"] = False
        if any(text.second_segment is not None for row in rows for text in row):
            self.arguments["token_type_ids"] = self._per_token(_segment_ids, 0)
        if any(len(row) > 1 or len(row[0].suffix_lengths) > 1 for row in rows):
            positions, mask = self._per_token(_positions, 0), self._block_mask(model.dtype)
            self.arguments["position_ids"] = positions + capabilities.first_position(model)
            self.arguments["attention_mask"] = _by_layer_type(model.config, mask, positions)
        elif len(rows) > 1 or width:
            self.arguments["attention_mask"] = self._padded([[1] * len(row) for row in ids], 0)

    def places(self) -> list[tuple[int, slice]]:
        """The row and the columns of each input."""
        places = []
        for index, row in enumerate(self.rows):
            start = 0
            for text in row:
                places.append((index, slice(start, start + len(text.ids))))
                start += len(text.ids)
        return places

    def split(self, states: torch.Tensor) -> list[torch.Tensor]:
        """Cut (rows, tokens, ...) into one tensor for each input."""
        parts: list[torch.Tensor] = []
        for row, values in zip(self.rows, states.unbind(), strict=True):
            lengths = [len(text.ids) for text in row]
            parts += values.split([*lengths, len(values) - sum(lengths)])[:-1]
        return parts

    def join(self, parts: Sequence[torch.Tensor]) -> torch.Tensor:
        """Lay out one (tokens, width) tensor for each input as (rows, tokens, width)."""
        remaining = iter(parts)
        rows = [torch.cat([next(remaining) for _ in row]) for row in self.rows]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)

    def _per_token(self, values: Any, padding: int) -> torch.Tensor:
        return self._padded([[value for text in row for value in values(text)] for row in self.rows], padding)

    def _padded(self, rows: Sequence[Sequence[int]], padding: int) -> torch.Tensor:
        return pad([[*row, *[padding] * (self.width - len(row))] for row in rows], padding, self.device)

    def _block_mask(self, dtype: torch.dtype) -> torch.Tensor:
        """The additive mask under which a token sees only its own text, and of the suffixes only its own."""
        texts = self._padded([[n for n, text in enumerate(row) for _ in text.ids] for row in self.rows], -1)
        suffixes = self._per_token(_suffix_numbers, 0)
        visible = texts[:, :, None] == texts[:, None]
        visible &= (suffixes[:, None] == 0) | (suffixes[:, None] == suffixes[:, :, None].clamp(min=1))
        return torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, -torch.inf)[:, None]


def _by_layer_type(config: Any, mask: torch.Tensor, positions: torch.Tensor) -> torch.Tensor | dict[str, torch.Tensor]:
    """A model with sliding-window layers takes a second mask for them, whose window follows the position ids."""
    if "sliding_attention" not in capabilities.attention_types(config):
        return mask
    too_far = (positions[:, :, None] - positions[:, None]).abs()[:, None] > config.sliding_window
    return {"full_attention": mask, "sliding_attention": mask.masked_fill(too_far, -torch.inf)}


def _segment_ids(text: EncoderInput) -> list[int]:
    first = len(text.ids) if text.second_segment is None else text.second_segment
    return [0] * first + [1] * (len(text.ids) - first)


def _positions(text: EncoderInput) -> list[int]:
    shared = len(text.ids) - sum(text.suffix_lengths)
    return [*range(shared), *(shared + index for length in text.suffix_lengths for index in range(length))]


def _suffix_numbers(text: EncoderInput) -> list[int]:
    numbers = [number for number, length in enumerate(text.suffix_lengths, start=1) for _ in range(length)]
    return [0] * (len(text.ids) - len(numbers)) + numbers
