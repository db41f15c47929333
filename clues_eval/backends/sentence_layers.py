"""A sentence-embedding model that gives some of its inner hidden states, from the same pass as the embedding."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch

from clues_eval.backends import capabilities, hooks
from clues_eval.backends.cache import Tensors
from clues_eval.backends.sentence import SentenceEncoder

_MIDDLE_DEPTHS, _FIRST_WORD_DEPTH = (1 / 3, 1 / 2, 2 / 3), 5 / 6


class SentenceStates(NamedTuple):
    """What the frozen model makes of some texts, with a row for each, on the CPU."""

    embeddings: torch.Tensor
    middle: torch.Tensor
    """The mean of the token vectors in each of three middle layers, side by side."""
    first_word: torch.Tensor
    """The vector of the token after the special one, in an upper layer."""


class LayeredSentenceEncoder(SentenceEncoder):
    """A `SentenceEncoder` whose inner layers can be read, if `has_layers`."""

    @cached_property
    def has_layers(self) -> bool:
        """Whether `read` works on this model. `embed` always does."""
        with self._running():
            return self._uses_own_modules() and bool(capabilities.attempt(lambda: self._states(["A short text."])))

    def read(self, texts: Sequence[str]) -> SentenceStates:
        """Return each text's embedding and inner states."""
        return SentenceStates(*map(torch.stack, zip(*self._cached("states", texts, self._states), strict=True)))

    def _states(self, texts: list[str]) -> list[Tensors]:
        features, layers = self._features(texts), self.layers
        watched = [layers[round(depth * len(layers))] for depth in (*_MIDDLE_DEPTHS, _FIRST_WORD_DEPTH)]
        with hooks.recording_inputs(watched) as inputs:
            embeddings = self._pooled(features)
        rows = zip(embeddings, torch.cat(inputs[:-1], -1), inputs[-1], features["attention_mask"].bool(), strict=True)
        return [
            (embedding.clone(), middle[is_text].float().mean(0), upper[is_text][:2][-1].float().clone())
            for embedding, middle, upper, is_text in rows
        ]
