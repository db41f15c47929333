"""Spans as character offsets. An answer is always cut from the original text, never decoded."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

Span = tuple[int, int]
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
"""Thai, Lao, Japanese and Chinese, as ranges for a character class."""
_UNSPACED = re.compile(f"[{UNSPACED}]")


def is_boundary(text: str, index: int) -> bool:
    """Whether a span may start or end here: anywhere but inside a word of a script that uses spaces."""
    if index <= 0 or index >= len(text):
        return True
    if _joins(text[index]) or text[index - 1] == "\u200d":
        return False
    return not (_in_word(text[index - 1]) and _in_word(text[index]))


def _joins(character: str) -> bool:
    return character == "\u200d" or (unicodedata.category(character) in ("Mn", "Mc", "Sk") and character > "\xff")


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def _in_word(character: str) -> bool:
    return (character.isalnum() or _joins(character)) and not is_unspaced(character)


def units(text: str) -> list[Span]:
    """The words and punctuation marks: the smallest spans that an answer is made of."""
    cuts = [index for index in range(len(text) + 1) if is_boundary(text, index)]
    return [(start, end) for start, end in pairwise(cuts) if text[start:end].strip()]


def occurrences(text: str, answer: str) -> list[Span]:
    """Where the answer stands as whole words; failing that, wherever it stands."""
    return whole_occurrences(text, answer) or _anywhere(text, answer)


def whole_occurrences(text: str, answer: str) -> list[Span]:
    return [span for span in _anywhere(text, answer) if all(is_boundary(text, edge) for edge in span)]


def _anywhere(text: str, answer: str) -> list[Span]:
    return [match.span() for match in re.finditer(re.escape(answer.strip()), text)] if answer.strip() else []


def disjoint_places(text: str, answers: Sequence[str]) -> dict[Span, int] | None:
    """Each place of each answer, with the answer's index; None if one is nowhere.

    Longest first, so that "York" does not split "New York".
    """
    places: dict[Span, int] = {}
    for index in sorted(range(len(answers)), key=lambda index: -len(answers[index])):
        found = occurrences(text, answers[index])
        if not found:
            return None
        places |= {span: index for span in found if not any(overlap(span, other) for other in places)}
    return places


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def covering(words: Sequence[Sequence[int]], span: Span) -> tuple[int, int] | None:
    """The first and last of these words that a span of characters touches, if they reach over all of it."""
    if not words or span[0] < words[0][0] or span[1] > words[-1][1]:
        return None
    first = bisect_right(words, span[0], key=lambda word: word[1])
    last = bisect_left(words, span[1], key=lambda word: word[0]) - 1
    return (first, last) if first <= last else None


def whole_words(text: str, start: int, end: int) -> Span:
    """The range without any word that its edges cut through."""
    while start < end and not is_boundary(text, start):
        start += 1
    while end > start and not is_boundary(text, end):
        end -= 1
    return start, end
