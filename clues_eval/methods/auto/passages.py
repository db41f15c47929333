"""A text word by word, as the frozen model sees it, from as many windows as it needs."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from clues_eval.methods.auto.looks import Backbone, Look, at_depths
from clues_eval.protocol import Query, TaskInfo
from clues_eval.text.spans import Span, units
from clues_eval.text.templates import Piece, render
from clues_eval.text.tokens import Token, slide, widened
from clues_eval.text.views import View, central, words_in

Tokens = tuple[Token, ...]
MIDDLE = (0.25, 0.5, 0.75)
"""Depths. The top layers are given over to predicting words, and say less about phrases."""
_POINTERS = 10


class Passage(NamedTuple):
    text: str
    words: list[Span]
    views: list[View]
    chosen: list[int]
    """For each word, its index among all the views' words."""
    branches: tuple[Tokens, ...]

    def looks(self, backbone: Backbone) -> list[tuple[View, Look]]:
        opening = len(backbone.tokenizer.opening)
        return [(view, backbone.look(view.window[opening:], self.branches)) for view in self.views]

    def spelled(self, first: int, last: int) -> str:
        return self.text[self.words[first][0] : self.words[last][1]]


def passage_of(backbone: Backbone, text: str, asking: Tokens = (), gap_lengths: Sequence[int] = (1,)) -> Passage:
    """The text, followed by `asking` with a gap of each length."""
    tokenizer, branches = backbone.tokenizer, tuple(tuple(widened(asking, length)) for length in gap_lengths)
    # With a space in front, the first word has the tokens that it would have anywhere else.
    tokens = tokenizer.encode([Piece(" "), Piece(text, "context")])
    tokens = tokenizer.split_punctuation([token for token in tokens if token.field], "context", text)
    longest, spans = len(branches[-1]), units(text)
    parts = slide([*tokens, *(Token(0) for _ in range(longest))], backbone.room, "context")
    windows = [[*map(Token, tokenizer.opening), *part[: len(part) - longest]] for part in parts]
    views = [View(window, text, words_in(window, "context", spans)) for window in windows]
    chosen = central(views)
    return Passage(text, list(chosen), views, list(chosen.values()), branches)


def asking_of(backbone: Backbone, task: TaskInfo, query: Query) -> Tokens:
    """The task's cloze without the context, which goes first so that it is read once for all gaps."""
    pieces = render(task, query, "cloze")
    if pieces[-1].field == "context" and pieces[-2].field is None:
        pieces[-2] = Piece(pieces[-2].text[:1])  # ". Context: " now announces nothing
    rest = [piece for piece in pieces if piece.field != "context"]
    if rest[0].field is None:
        rest[0] = Piece(rest[0].text.lstrip())
    return tuple(backbone.tokenizer.encode([Piece(" "), *rest]))


def edges(passage: Passage, looks: Sequence[tuple[View, Look]]) -> tuple[torch.Tensor, ...]:
    """For each word: its first token's vectors, its last's, their mean; and the attention across each of its ends."""
    parts = []
    for view, look in looks:
        first = torch.tensor([word.first_token for word in view.words], dtype=torch.long)
        last = torch.tensor([word.last_token for word in view.words], dtype=torch.long)
        states = at_depths(look.states, *MIDDLE)
        members = membership(view, len(states)).to(states.device)
        # Column n holds the attention between tokens n - 1 and n, both ways.
        across = torch.cat([look.to_previous, look.to_next.roll(1, 1)]).log().clamp(min=-12).T
        across = torch.cat([across, across[-1:]])
        means = members @ states / members.sum(1, keepdim=True)
        parts.append((states[first], states[last], means, across[first], across[last + 1]))
    return tuple(torch.cat(column)[passage.chosen] for column in zip(*parts, strict=True))


def pointing(passage: Passage, looks: Sequence[tuple[View, Look]]) -> torch.Tensor:
    """(words, masks, heads): the share of each mask's attention to the text that each word gets."""
    parts = [
        look.pointing @ membership(view, look.pointing.shape[2]).T.to(look.pointing.device) for view, look in looks
    ]
    shares = torch.cat(parts, 2).permute(2, 0, 1)[passage.chosen].float()
    return shares / shares.sum(0).clamp(min=1e-12)


def pointers(agreements: Sequence[torch.Tensor]) -> torch.Tensor:
    """The heads that point at what the model would write in the gap. They point at the answer more often than it."""
    total = torch.stack(list(agreements)).sum(0)
    return total.topk(min(_POINTERS, len(total))).indices


def membership(view: View, tokens: int) -> torch.Tensor:
    """(words, tokens): 1 where the token is part of the word."""
    members = torch.zeros(len(view.words), tokens)
    for row, word in zip(members, view.words, strict=True):
        row[word.first_token : word.last_token + 1] = 1
    return members
