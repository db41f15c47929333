"""Finding words and answers in a text, as character offsets.

An answer is always cut from the original text, and never decoded from tokens.
"""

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
    """Say whether a span may start or end here: anywhere but inside a word of a script that uses spaces."""
    if index <= 0 or index >= len(text):
        return True
    if _joins(text[index]) or text[index - 1] == "\u200d":
        return False
    return not (_in_word(text[index - 1]) and _in_word(text[index]))


def _joins(character: str) -> bool:
    return character == "\u200d" or (unicodedata.category(character) in ("Mn", "Mc", "Sk") and character > "\xff")


def is_unspaced(character: str) -> bool:
    """Say whether the character is of a script that has no spaces between its words."""
    return bool(_UNSPACED.match(character))


def _in_word(character: str) -> bool:
    return (character.isalnum() or _joins(character)) and not is_unspaced(character)


def pretokenize(text: str) -> list[Span]:
    """Return the offsets of the words and punctuation marks, which are the smallest parts of an answer."""
    cuts = [index for index in range(len(text) + 1) if is_boundary(text, index)]
    return [(start, end) for start, end in pairwise(cuts) if text[start:end].strip()]


def occurrences(text: str, answer: str) -> list[Span]:
    """Find every occurrence of the answer as whole words or, if there is none, as any substring."""
    return whole_occurrences(text, answer) or _anywhere(text, answer)


def whole_occurrences(text: str, answer: str) -> list[Span]:
    """Find every occurrence of the answer that neither starts nor ends inside a word."""
    return [span for span in _anywhere(text, answer) if all(is_boundary(text, edge) for edge in span)]


def _anywhere(text: str, answer: str) -> list[Span]:
    return [match.span() for match in re.finditer(re.escape(answer.strip()), text)] if answer.strip() else []


def locate_answers(text: str, answers: Sequence[str]) -> dict[Span, int] | None:
    """Map each occurrence of an answer to that answer's index. Returns None if an answer is not in the text.

    The spans do not overlap. Longer answers are placed first, so that "York" does not split "New York".
    """
    places: dict[Span, int] = {}
    for index in sorted(range(len(answers)), key=lambda index: -len(answers[index])):
        found = occurrences(text, answers[index])
        if not found:
            return None
        places |= {span: index for span in found if not any(overlap(span, other) for other in places)}
    return places


def locate_in_words(text: str, words: Sequence[Span], answers: Sequence[str]) -> dict[tuple[int, int], int] | None:
    """As `locate_answers`, by the indices of each occurrence's first and last word. Also None if there is no word."""
    places = locate_answers(text, answers)
    if places is None or not words:
        return None
    return {span: index for offsets, index in places.items() if (span := covering(words, offsets))}


def overlap(one: Span, other: Span) -> bool:
    """Say whether two spans share a character."""
    return one[0] < other[1] and other[0] < one[1]


def covering(words: Sequence[Sequence[int]], span: Span) -> tuple[int, int] | None:
    """Return the indices of the first and last word that a span touches, or None if the words do not cover it."""
    if not words or span[0] < words[0][0] or span[1] > words[-1][1]:
        return None
    first = bisect_right(words, span[0], key=lambda word: word[1])
    last = bisect_left(words, span[1], key=lambda word: word[0]) - 1
    return (first, last) if first <= last else None


def whole_words(text: str, start: int, end: int) -> Span:
    """Shrink a range of characters until neither of its edges is inside a word."""
    while start < end and not is_boundary(text, start):
        start += 1
    while end > start and not is_boundary(text, end):
        end -= 1
    return start, end
