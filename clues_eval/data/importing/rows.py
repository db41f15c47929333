"""What the user asked for, the rows that were read, and telling them of those that need a look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from clues_eval.data.importing.columns import Columns
from clues_eval.data.io.sheet import Reading, Record, Sheet
from clues_eval.errors import listing
from clues_eval.protocol import Answer, Kind, Query
from clues_eval.utils.progress import note


@dataclass(frozen=True)
class Request:
    """What the user says about a labelled file. Anything left out is guessed."""

    kind: Kind
    reading: Reading = field(default_factory=Reading)
    columns: Columns = field(default_factory=Columns)
    label_names: str | None = None
    multi_label: bool | None = None
    ordinal: bool = False
    no_answer: str | None = None
    language: str | None = None
    task_file: Path | None = None


class Row(NamedTuple):
    file: int
    sheet: Sheet
    record: Record
    query: Query
    answer: Any
    """The cell as it was read."""


Answered = list[tuple[Row, Query, tuple[Answer, ...]]]


def report(sheet: Sheet, what: str, records: Sequence[Record]) -> None:
    if places := list(dict.fromkeys(record.place for record in records)):
        note(f"{sheet.source}: {len(places)} {'row' if len(places) == 1 else 'rows'} {what}: {listing(places, 5)}.")


def report_rows(what: str, rows: Sequence[Row]) -> None:
    for file, sheet in {row.file: row.sheet for row in rows}.items():
        report(sheet, what, [row.record for row in rows if row.file == file])
