"""JSON and JSON Lines, with SQuAD's and ReCoRD's nesting flattened to one question a record."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from clues_eval.data.io.delimited import Lines
from clues_eval.data.io.records import Record, RecordTable, columns_of, key
from clues_eval.errors import InputError
from clues_eval.utils.files import parse_json

MAX_DOCUMENT = 2**28
"""Bytes in a single JSON document, which cannot be streamed."""


def read_json(path: Path, lines: Lines) -> RecordTable:
    rows = _line_rows(path, lines) if _is_json_lines(path, lines) else _document_rows(path, lines)

    def records() -> Iterator[Record]:
        spellings: dict[str, str] = {}  # `Text` and `text` are one column
        for place, row in rows():
            if not isinstance(row, dict):
                raise InputError(f"{path}, {place}: expected a JSON object, not {row!r:.40}")
            try:
                flat = list(_flattened(place, row))
            except (KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{path}, {place}: this is nested as SQuAD or ReCoRD is, but lacks {error}") from None
            for place, values in flat:
                named = {spellings.setdefault(key(name) or name, name): value for name, value in values.items()}
                yield Record(place, named if len(named) == len(values) else values)

    return RecordTable(str(path), columns_of(records(), path), records)


Rows = Callable[[], Iterator[tuple[str, Any]]]


def _is_json_lines(path: Path, lines: Lines) -> bool:
    head = [line.strip() for line in islice((line for line in lines() if line.strip()), 2)]
    whole_objects = bool(head) and head[0].startswith("{") and head[0].rstrip(",").endswith("}")
    return whole_objects and (len(head) > 1 or path.suffix.lower() != ".json")


def _line_rows(path: Path, lines: Lines) -> Rows:
    return lambda: ((f"line {n}", parse_json(line, path, n)) for n, line in enumerate(lines(), start=1) if line.strip())


def _document_rows(path: Path, lines: Lines) -> Rows:
    if path.stat().st_size > MAX_DOCUMENT:
        raise InputError(f"{path}: a JSON document may hold {MAX_DOCUMENT:,} bytes; save larger data as JSON Lines")
    document = parse_json("".join(lines()), path)
    if isinstance(document, dict):
        tables = [
            value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if len(tables) > 1:
            raise InputError(
                f"{path}: it holds {len(tables)} lists of objects; save the one to read in a file of its own"
            )
        document = tables[0] if tables else [document]
    if not isinstance(document, list):
        raise InputError(f"{path}, line 1: expected a list of JSON objects")
    return lambda: ((f"object {number}", row) for number, row in enumerate(document, start=1))


def _flattened(place: str, row: dict[str, Any]) -> Iterator[Record]:
    if "paragraphs" in row:
        for number, paragraph in enumerate(row["paragraphs"], start=1):
            yield from _flattened(f"{place}, paragraph {number}", paragraph)
    elif "qas" in row:
        passage = row.get("passage")
        shared = (
            {"context": passage["text"], "entities": passage["entities"]} if passage else {"context": row["context"]}
        )
        for number, question in enumerate(row["qas"], start=1):
            yield Record(f"{place}, question {number}", shared | question)
    else:
        yield Record(place, row)
