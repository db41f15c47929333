"""Ranges such as `1-20` in lists of numbers."""

import re
from collections.abc import Iterable

from clues_eval.errors import InputError

MAX_RANGE = 10_000
_RANGE = re.compile(r"(\d{1,18})\s*-\s*(\d{1,18})")


def expand_ranges(parts: Iterable[object], source: str) -> list[str]:
    """Replace each range by its numbers, both ends included. Other parts pass through as text, to be checked later.

    `source` names the option or key in an error message.
    """
    expanded: list[str] = []
    for part in map(str, parts):
        if not (ends := _RANGE.fullmatch(part)):
            expanded.append(part)
            continue
        first, last = map(int, ends.groups())
        if first > last:
            raise InputError(f"{source}: the range {part} runs backwards; write {last}-{first}")
        if last - first >= MAX_RANGE:
            raise InputError(f"{source}: the range {part} has more than {MAX_RANGE:,} numbers")
        expanded += map(str, range(first, last + 1))
    return expanded
