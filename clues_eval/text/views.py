"""A text as one window of a model sees it: which tokens make which words."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clues_eval.text.spans import Span, covering
from clues_eval.text.tokens import Window


class Word(NamedTuple):
    start: int
    end: int
    first_token: int
    last_token: int


@dataclass(frozen=True)
class View:
    """One window on the text that holds the answer."""

    window: Window
    text: str
    words: list[Word]

    def covering(self, span: Span) -> tuple[int, int] | None:
        """The first and last word of a span of characters, if this window holds all of it."""
        return covering(self.words, span)


def words_in(window: Window, source: str, spans: Sequence[Span]) -> list[Word]:
    inside = [index for index, token in enumerate(window) if token.field == source and token.end > token.start]
    starts, ends = [window[index].start for index in inside], [window[index].end for index in inside]
    words: list[Word] = []
    for start, end in spans:
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        if first <= last and starts[0] <= start and (end <= ends[-1] or first == last):
            word = Word(start, end, inside[first], inside[last])
            if words and words[-1][2:] == word[2:]:  # one token, such as `'s`, cannot be scored in halves
                word = word._replace(start=words.pop().start)
            words.append(word)
    return words


def central(views: Sequence[View]) -> dict[Span, int]:
    """Each word in order, with its index among all the views' words, where it is furthest from an edge."""
    best: dict[Span, tuple[int, int]] = {}
    placed = [(word, min(n, len(view.words) - 1 - n)) for view in views for n, word in enumerate(view.words)]
    for index, (word, depth) in enumerate(placed):
        best[word.start, word.end] = max((depth, index), best.get((word.start, word.end), (depth, index)))
    return {span: index for span, (_, index) in sorted(best.items())}
