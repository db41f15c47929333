"""What each way of decoding offers: next-token log-probabilities for a batch of prompts that follow one prefix."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

import torch

from clues_eval.backends.batching import TokenBudget

Ids = Sequence[int]


class Continuation(NamedTuple):
    """Tokens that follow one of a batch's prompts."""

    prompt: int
    ids: tuple[int, ...]
    num_outputs: int = 1
    """At how many of the last positions the next token's log-probabilities are wanted."""


class NextTokens(NamedTuple):
    """Next-token log-probabilities, still on the model's device."""

    log_probs: torch.Tensor
    """(rows, vocabulary)"""
    rows: list[list[int]]
    """For each continuation, the row of each of its outputs. Continuations may share rows."""


Step = Callable[[Sequence[Continuation]], NextTokens]
"""One forward pass. After the first, each continuation adds one token to one of the pass before."""


class Decoder(Protocol):
    """A generative model that has been given a prefix."""

    def plan(
        self, prompts: Sequence[Ids], continuations: Sequence[Sequence[Ids]] | None
    ) -> tuple[list[int], TokenBudget]:
        """The cost in tokens of each prompt, and the budget of a batch. Without continuations, for generating."""

    def start(self, prompts: Sequence[Ids]) -> Step:
        """Begin a batch of prompts, which ends the batch before."""


def common_length(*rows: Ids) -> int:
    """How many tokens all the rows begin with."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))))


def next_tokens(logits: torch.Tensor, rows: list[list[int]]) -> NextTokens:
    """Normalise (rows, vocabulary) logits in float32."""
    return NextTokens(logits.float().log_softmax(-1), rows)


def numbered(places: Sequence[Sequence[tuple[int, int] | int]]) -> tuple[list[tuple[int, int] | int], list[list[int]]]:
    """List the distinct places whose logits are wanted, and give each continuation's places as indices of that list."""
    index = {place: row for row, place in enumerate(dict.fromkeys(place for some in places for place in some))}
    return list(index), [[index[place] for place in some] for some in places]
