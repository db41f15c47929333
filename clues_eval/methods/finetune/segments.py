"""Turning a window of tokens into an encoder's input, with the segment ids that BERT expects of two texts."""

from typing import Literal

from clues_eval.backends.packing import EncoderInput
from clues_eval.text.tokens import CONTROL, Tokenizer, Window


def encoder_input(tokenizer: Tokenizer, window: Window, split_at: Literal["first", "last"] | None) -> EncoderInput:
    """The second segment starts after the first or the last separator inside the window, if the model has segments."""
    ids = tuple(token.id for token in window)
    separators = [index for index, token in enumerate(window) if token.field == CONTROL]
    if not (split_at and separators and tokenizer.has_segment_ids):
        return EncoderInput(ids)
    return EncoderInput(ids, separators[0 if split_at == "first" else -1] + 1)
