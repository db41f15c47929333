"""What the user asked for, the rows that were read, and telling them of those that need a look."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from clues_eval.data.io.records import Record, RecordTable
from clues_eval.errors import listing
from clues_eval.protocol import Answer, Query
from clues_eval.utils.progress import note


class LabelledRow(NamedTuple):
    file: int
    table: RecordTable
    record: Record
    query: Query
    answer: Any
    """The cell as it was read."""


Answered = list[tuple[LabelledRow, Query, tuple[Answer, ...]]]


def report(table: RecordTable, what: str, records: Sequence[Record]) -> None:
    if places := list(dict.fromkeys(record.place for record in records)):
        note(f"{table.source}: {len(places)} {'row' if len(places) == 1 else 'rows'} {what}: {listing(places, 5)}.")


def report_rows(what: str, rows: Sequence[LabelledRow]) -> None:
    for file, table in {row.file: row.table for row in rows}.items():
        report(table, what, [row.record for row in rows if row.file == file])
