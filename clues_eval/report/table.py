"""The one table model. Its text is never markup: each format escapes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Value:
    text: str
    number: float | None = None
    """What it sorts by. A column with numbers is aligned right."""
    detail: str = ""
    """Shown smaller or on a second line, where the format can."""
    strong: bool = False
    link: str | None = None


@dataclass(frozen=True)
class Row:
    values: Sequence[Value]
    role: str = ""
    """`published`, `measured`, or `baseline` for humans and the floor."""
    task: str | None = None


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    notes: Sequence[str] = ()
    task: str | None = None
    main_column: str | None = None
    """The column that ranks the rows, or holds the main score. A narrow page keeps it in view."""

    @property
    def numeric(self) -> list[bool]:
        return [any(row.values[index].number is not None for row in self.rows) for index in range(len(self.columns))]


@dataclass(frozen=True)
class Document:
    """What a command has to say: `tables` for reading, `data` for JSON and `records` for CSV."""

    title: str
    tables: Sequence[Table]
    data: Mapping[str, Any]
    records: Sequence[Mapping[str, Any]] = field(default_factory=list)
    lead: str = ""
    label: str | None = None
    """With one, its LaTeX is a table for a paper to input, and not a whole document."""


BLANK = Value("")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def one_line(text: str) -> str:
    """Without control characters, which could break a row or steer a terminal."""
    return _CONTROL.sub(" ", text)


def number(value: float | None, form: str = ".1f", suffix: str = "") -> Value:
    if value is None:
        return BLANK
    return Value(f"{value:{form}}{suffix}" if round(value, 6) else f"{0:{form.lstrip('+')}}{suffix}", value)


def text(value: object) -> Value:
    return Value(str(value))


def table_of(title: str, rows: Sequence[Mapping[str, Value]], notes: Sequence[str] = ()) -> Table:
    """From rows keyed by column name, leaving out any column that is blank throughout."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    columns = [name for name in columns if any(row.get(name, BLANK).text for row in rows)]
    return Table(title, columns, [Row([row.get(name, BLANK) for name in columns]) for row in rows], notes)
