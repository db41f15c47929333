"""The four operations of EDA: replace, insert, swap and delete words, without touching protected spans."""

import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clues_eval.methods.augment.synonyms import Synonyms, synonyms_of
from clues_eval.text.spans import Span, is_boundary, is_unspaced, overlap
from clues_eval.text.words import word_spans


class _Token(NamedTuple):
    space: str
    """The whitespace before the token."""
    text: str
    editable: bool
    """Whether it is a word that may be changed."""


class EditableText:
    """A text split into tokens. A protected span, such as an answer, is one token that cannot be edited."""

    def __init__(self, text: str, protected: Sequence[Span], segmented: bool, synonyms: Synonyms) -> None:
        spans: list[Span] = []
        for start, end in word_spans(text, segmented):
            before = spans[-1] if spans else None
            if before and (_is_one_word(text, before, start) or _share_a_span(before, (start, end), protected)):
                start = spans.pop()[0]
            spans.append((start, end))
        self.tokens = [
            _Token(
                text[previous:start],
                text[start:end],
                text[start].isalnum() and not any(overlap((start, end), span) for span in protected),
            )
            for previous, (start, end) in zip([0, *(end for _, end in spans)], spans, strict=False)
        ]
        self.original, self.synonyms = text, synonyms
        self.editable = [index for index, token in enumerate(self.tokens) if token.editable]

    def num_edits(self, rate: float) -> int:
        """Return how many edits a rate asks for, which is at least one."""
        return max(1, int(rate * sum(token.text[0].isalnum() for token in self.tokens)))

    def alternatives(self) -> dict[int, Sequence[str]]:
        """Return the synonyms of each editable token that has any, by index."""
        return {
            index: found for index in self.editable if (found := synonyms_of(self.tokens[index].text, self.synonyms))
        }

    def join(self, tokens: Sequence[_Token]) -> str:
        """Join edited tokens into a text, with a space between words that would otherwise merge."""
        text = ""
        for token in tokens:
            glued = text and not token.space and _is_spaced_letter(text[-1]) and _is_spaced_letter(token.text[0])
            text += (" " if glued else token.space if text else "") + token.text
        return text or self.original


def _is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def _is_one_word(text: str, before: Span, start: int) -> bool:
    """Whether a token continues the one before, as in "don't", "well-known" or a letter with a combining mark."""
    if before[1] != start or not _is_spaced_letter(text[before[0]]):
        return False
    if text[start] in "'’-":
        return _is_spaced_letter(text[start + 1 : start + 2] or " ")
    return _is_spaced_letter(text[start]) or not is_boundary(text, start)


def _share_a_span(one: Span, other: Span, protected: Sequence[Span]) -> bool:
    return any(overlap(one, span) and overlap(other, span) for span in protected)


def _replace(text: EditableText, rate: float, rng: random.Random) -> str:
    tokens, alternatives = list(text.tokens), text.alternatives()
    for index in rng.sample(list(alternatives), min(text.num_edits(rate), len(alternatives))):
        word = rng.choice(alternatives[index])
        tokens[index] = tokens[index]._replace(
            text=word[0].upper() + word[1:] if tokens[index].text.istitle() else word
        )
    return text.join(tokens)


def _insert(text: EditableText, rate: float, rng: random.Random) -> str:
    tokens, alternatives = list(text.tokens), list(text.alternatives().values())
    for _ in range(text.num_edits(rate) if alternatives else 0):
        word = rng.choice(rng.choice(alternatives))
        position = rng.choice([index for index, token in enumerate(tokens) if token.text[0].isalnum()])
        space = "" if is_unspaced(word[-1]) else " "
        tokens[position : position + 1] = [tokens[position]._replace(text=word), tokens[position]._replace(space=space)]
    return text.join(tokens)


def _swap(text: EditableText, rate: float, rng: random.Random) -> str:
    tokens = list(text.tokens)
    for _ in range(text.num_edits(rate) if len(text.editable) > 1 else 0):
        a, b = rng.sample(text.editable, 2)
        tokens[a], tokens[b] = tokens[a]._replace(text=tokens[b].text), tokens[b]._replace(text=tokens[a].text)
    return text.join(tokens)


def _delete(text: EditableText, rate: float, rng: random.Random) -> str:
    deleted = [index for index in text.editable if rng.random() < rate]
    if deleted and len(deleted) == sum(token.text[0].isalnum() for token in text.tokens):  # one word always stays
        deleted.remove(rng.choice(deleted))
    return text.join([token for index, token in enumerate(text.tokens) if index not in deleted])


OPERATIONS: dict[str, Callable[[EditableText, float, random.Random], str]] = {
    "replace": _replace,
    "insert": _insert,
    "swap": _swap,
    "delete": _delete,
}
