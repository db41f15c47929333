"""The one form that every file is read into."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from clues_eval.errors import InputError, unknown

MAX_TEXT = 1_000_000
"""Characters in one cell."""
MAX_COLUMNS = 2000
MAX_UNPACKED = 2**31
"""Bytes that a compressed file may grow to."""
_SAMPLE = 2000


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Anything left as None is guessed."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    """An Excel sheet, or a split of a `datasets` data set."""
    input_format: str | None = None
    names: Sequence[str] = ()
    """Column names to expect, which help to find the header."""


class Record(NamedTuple):
    place: str
    """Such as `line 7`."""
    values: dict[str, Any]


@dataclass(frozen=True)
class RecordTable:
    source: str
    columns: Sequence[str]
    records: Callable[[], Iterator[Record]]
    """Reads from the start each time, and holds little in memory."""
    named: bool = True
    """Whether the file itself names its columns."""
    label_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For columns of numbers whose names the file declares."""

    def sample(self) -> list[Record]:
        return list(islice(self.records(), _SAMPLE))

    def find(self, *names: str) -> list[str]:
        """The columns with any of these names, in the order of the names, however they are spelt."""
        return [column for name in names for column in self.columns if key(column) == key(name)]

    def column(self, given: str) -> str:
        """By name, or by number from 1."""
        if found := [given] if given in self.columns else self.find(given):
            return found[0]
        if given.isdecimal() and 1 <= int(given) <= len(self.columns):
            return self.columns[int(given) - 1]
        raise InputError(f"{self.source}: {unknown('column', given, self.columns)}")

    def error(self, record: Record, cause: object) -> InputError:
        return InputError(f"{self.source}, {record.place}: {cause}")


def key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def as_text(value: Any) -> str:
    """A cell's text. Nothing is retyped: `NA`, `007` and `1.0` stay as they are."""
    if value is None or value != value:  # NaN is how a data frame stores a gap
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return re.sub(r"\r+\n|\r", "\n", str(value)).strip()


def columns_of(records: Iterable[Record], source: object) -> list[str]:
    columns: dict[str, None] = {}
    for record in records:
        columns |= dict.fromkeys(record.values)
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"{source}, {record.place}: more than {MAX_COLUMNS} columns")
    return list(columns)
