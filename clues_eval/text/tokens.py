"""Tokenising a prompt as one text, while keeping track of where each token came from."""

import string
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from clues_eval.errors import InputError
from clues_eval.text.templates import Piece

CONTROL = "control"
"""The field of text, such as a chat template's, that may spell special tokens."""
_ELASTIC = ("context", "first", "second")


class Token(NamedTuple):
    id: int
    field: str | None = None
    start: int = 0
    """With `end`, the characters of its piece that it covers, without the space around them."""
    end: int = 0


Window = list[Token]


class Tokenizer:
    def __init__(self, pretrained: Any, name: str) -> None:
        if not getattr(pretrained, "is_fast", False):
            raise InputError(f"the tokenizer of {name!r} gives no character offsets, which spans need")
        self.pretrained = pretrained
        added = {number for number, token in pretrained.added_tokens_decoder.items() if token.special}
        self._special = added | set(pretrained.all_special_ids)
        probe = pretrained("a", return_special_tokens_mask=True)
        plain = [index for index, special in enumerate(probe["special_tokens_mask"]) if not special]
        self.opening: list[int] = probe["input_ids"][: plain[0]]
        self.closing: list[int] = probe["input_ids"][plain[-1] + 1 :]
        self.padding: int = pretrained.pad_token_id or 0

    def encode(self, pieces: Sequence[Piece]) -> list[Token]:
        """The tokens of the joined text, with no opening or closing token.

        Only a control piece or a mask gives a special token: `[MASK]` in a context stays text.
        """
        texts = self._texts(pieces)
        text, starts = "".join(texts), [0, *accumulate(map(len, texts))]
        tokens = []
        for number, start, end in self._spans(text):
            covered = text[start:end]
            if covered.strip():
                start, end = start + len(covered) - len(covered.lstrip()), start + len(covered.rstrip())
            index = min(bisect_right(starts, start), len(pieces)) - 1
            field, origin = pieces[index].field, starts[index]
            smuggled = field not in (CONTROL, "mask") and self._spells_special(number, covered)
            for part in self._as_text(covered.strip()) if smuggled else [number]:
                tokens.append(Token(part, field, start - origin, min(end, starts[index + 1]) - origin))
        return tokens

    def ids(self, text: str) -> list[int]:
        return [token.id for token in self.encode([Piece(text)])]

    def framed(self, tokens: Sequence[Token]) -> Window:
        return [*map(Token, self.opening), *tokens, *map(Token, self.closing)]

    def length(self, text: str) -> int:
        return len(self.opening) + len(self.ids(text)) + len(self.closing)

    def split_punctuation(self, tokens: Sequence[Token], field: str, text: str) -> list[Token]:
        """A token for each mark of a run such as `.)`, so that "U.S." can end before the bracket."""
        split = []
        for token in tokens:
            marks = text[token.start : token.end] if token.field == field else ""
            merged = len(set(marks)) > 1 and all(mark in string.punctuation for mark in marks)
            ids: list[Any] = self.pretrained.convert_tokens_to_ids(list(marks)) if merged else [None]
            if None in ids or self.pretrained.unk_token_id in ids:
                split.append(token)
            else:
                split += [Token(n, field, start, start + 1) for start, n in enumerate(ids, token.start)]
        return split

    def _texts(self, pieces: Sequence[Piece]) -> list[str]:
        texts: list[str] = []
        for piece in pieces:
            if piece.field == "mask" and texts:
                texts[-1] = texts[-1].rstrip(" ")  # the word that fills the mask brings its own space
            text = self.pretrained.mask_token if piece.field == "mask" else piece.text
            texts.append(text.encode(errors="replace").decode())  # the tokenizer refuses a lone surrogate
        return texts

    def _spans(self, text: str) -> list[tuple[int, int, int]]:
        encoded = self.pretrained(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return [(n, *span) for n, span in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)]

    def _spells_special(self, number: int, covered: str) -> bool:
        if number == self.pretrained.unk_token_id:  # it also stands, rightly, for unknown characters
            return covered.strip() == str(self.pretrained.unk_token)
        return number in self._special and len(covered.strip()) > 1

    def _as_text(self, spelling: str) -> list[int]:
        return [number for half in (spelling[:1], spelling[1:]) for number, _, _ in self._spans(half)]


def masks(window: Sequence[Token]) -> list[int]:
    return [index for index, token in enumerate(window) if token.field == "mask"]


def widened(tokens: Sequence[Token], length: int) -> list[Token]:
    """With a gap of this many masks."""
    return [copy for token in tokens for copy in [token] * (length if token.field == "mask" else 1)]


def shorten(tokens: Sequence[Token], room: int, keep: str | None = None) -> list[Token]:
    """Cut the end off the longest part of the context until it fits; the template and question stay."""
    allowed: Counter[str | None] = Counter(
        token.field for token in tokens if token.field in _ELASTIC and token.field != keep
    )
    excess = len(tokens) - room
    if excess <= 0:
        return list(tokens)
    if excess >= allowed.total():
        fixed = len(tokens) - allowed.total()
        raise ValueError(f"the question and template take {fixed} tokens, and the window leaves only {room}")
    for _ in range(excess):
        allowed[allowed.most_common(1)[0][0]] -= 1
    seen: Counter[str | None] = Counter()
    kept = []
    for token in tokens:
        seen[token.field] += 1
        if token.field not in allowed or seen[token.field] <= allowed[token.field]:
            kept.append(token)
    return kept


def slide(tokens: Sequence[Token], room: int, field: str) -> list[list[Token]]:
    """Overlapping windows over one field, each with everything else around it."""
    inside = [index for index, token in enumerate(tokens) if token.field == field]
    if len(tokens) <= room or not inside:
        return [shorten(tokens, room)]
    if any(token.field in _ELASTIC and token.field != field for token in tokens):
        tokens = shorten(tokens, room + max(0, len(inside) - room // 2), keep=field)
        inside = [index for index, token in enumerate(tokens) if token.field == field]
    first, last = inside[0], inside[-1] + 1
    width = room - (len(tokens) - (last - first))
    if width < 2:
        raise ValueError(f"the question and template take {room - width} tokens, and the window leaves only {room}")
    step = width - min(width // 2, 128)
    starts = [*range(first, last - width, step), max(first, last - width)]
    return [[*tokens[:first], *tokens[start : min(start + width, last)], *tokens[last:]] for start in starts]
