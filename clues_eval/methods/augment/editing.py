"""The four operations, on a text in which some spans must stay whole."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clues_eval.methods.augment.synonyms import Synonyms, synonyms_of
from clues_eval.text.spans import Span, is_boundary, is_unspaced, overlap
from clues_eval.text.words import word_spans


class _Unit(NamedTuple):
    space: str
    """What stands before it."""
    text: str
    free: bool
    """Whether it is a word that may be changed."""


class Text:
    def __init__(self, text: str, kept: Sequence[Span], segmented: bool, synonyms: Synonyms) -> None:
        spans: list[Span] = []
        for start, end in word_spans(text, segmented):
            before = spans[-1] if spans else None
            if before and (_is_one_word(text, before, start) or _share_a_span(before, (start, end), kept)):
                start = spans.pop()[0]
            spans.append((start, end))
        self.units = [
            _Unit(
                text[previous:start],
                text[start:end],
                text[start].isalnum() and not any(overlap((start, end), span) for span in kept),
            )
            for previous, (start, end) in zip([0, *(end for _, end in spans)], spans, strict=False)
        ]
        self.original, self.synonyms = text, synonyms
        self.free = [index for index, unit in enumerate(self.units) if unit.free]

    def count(self, rate: float) -> int:
        return max(1, int(rate * sum(unit.text[0].isalnum() for unit in self.units)))

    def alternatives(self) -> dict[int, Sequence[str]]:
        return {index: found for index in self.free if (found := synonyms_of(self.units[index].text, self.synonyms))}

    def joined(self, units: Sequence[_Unit]) -> str:
        text = ""
        for unit in units:
            glued = text and not unit.space and _is_spaced_letter(text[-1]) and _is_spaced_letter(unit.text[0])
            text += (" " if glued else unit.space if text else "") + unit.text
        return text or self.original


def _is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def _is_one_word(text: str, before: Span, start: int) -> bool:
    """As "don't" and "well-known" are, and a letter with its combining mark."""
    if before[1] != start or not _is_spaced_letter(text[before[0]]):
        return False
    if text[start] in "'’-":
        return _is_spaced_letter(text[start + 1 : start + 2] or " ")
    return _is_spaced_letter(text[start]) or not is_boundary(text, start)


def _share_a_span(one: Span, other: Span, kept: Sequence[Span]) -> bool:
    return any(overlap(one, span) and overlap(other, span) for span in kept)


def _replace(text: Text, rate: float, draw: random.Random) -> str:
    units, alternatives = list(text.units), text.alternatives()
    for index in draw.sample(list(alternatives), min(text.count(rate), len(alternatives))):
        word = draw.choice(alternatives[index])
        units[index] = units[index]._replace(text=word[0].upper() + word[1:] if units[index].text.istitle() else word)
    return text.joined(units)


def _insert(text: Text, rate: float, draw: random.Random) -> str:
    units, alternatives = list(text.units), list(text.alternatives().values())
    for _ in range(text.count(rate) if alternatives else 0):
        word = draw.choice(draw.choice(alternatives))
        place = draw.choice([index for index, unit in enumerate(units) if unit.text[0].isalnum()])
        space = "" if is_unspaced(word[-1]) else " "
        units[place : place + 1] = [units[place]._replace(text=word), units[place]._replace(space=space)]
    return text.joined(units)


def _swap(text: Text, rate: float, draw: random.Random) -> str:
    units = list(text.units)
    for _ in range(text.count(rate) if len(text.free) > 1 else 0):
        a, b = draw.sample(text.free, 2)
        units[a], units[b] = units[a]._replace(text=units[b].text), units[b]._replace(text=units[a].text)
    return text.joined(units)


def _delete(text: Text, rate: float, draw: random.Random) -> str:
    gone = [index for index in text.free if draw.random() < rate]
    if gone and len(gone) == sum(unit.text[0].isalnum() for unit in text.units):  # one word always stays
        gone.remove(draw.choice(gone))
    return text.joined([unit for index, unit in enumerate(text.units) if index not in gone])


OPERATIONS: dict[str, Callable[[Text, float, random.Random], str]] = {
    "replace": _replace,
    "insert": _insert,
    "swap": _swap,
    "delete": _delete,
}
