"""CoNLL columns: a token on each line, and a blank line between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from clues_eval.data.io.delimited import Lines
from clues_eval.data.io.records import Record, RecordTable
from clues_eval.errors import InputError

TAG = re.compile(r"O|([BIESLU])[-_](\S+)", re.IGNORECASE)
OTHER_COLUMNS = "columns"


def _cells(line: str) -> list[str]:
    # Not split(): a no-break space can be a token.
    return (
        [cell.strip(" ") for cell in line.strip(" \t\n").split("\t")]
        if "\t" in line.strip(" \t\n")
        else re.findall(r"[^ \t\n]+", line)
    )


def looks_like_conll(path: Path, lines: Lines) -> bool:
    head = [_cells(line) for line in islice(lines(), 2000)]
    filled = [cells for cells in head if cells]
    tagged = sum(len(cells) > 1 and any(TAG.fullmatch(cell) for cell in cells[1:]) for cells in filled)
    bare = sum(len(cells) == 1 for cells in filled) > 0.95 * len(filled) and len(filled) < len(head)
    return "conll" in path.suffix.lower() or tagged > 0.6 * len(filled) or (bare and path.suffix.lower() != ".csv")


def read_conll(path: Path, lines: Lines, tag_column: str | None) -> RecordTable:
    """The tags are in `tag_column`, counted from 1, or else in the last column that holds tags."""
    head = [cells for line in islice(lines(), 5000) if (cells := _cells(line))]
    width = Counter(map(len, head or [[]])).most_common(1)[0][0]
    full = [cells for cells in head if len(cells) == width]
    tagged = [i for i in range(1, width) if 2 * sum(bool(TAG.fullmatch(cells[i])) for cells in full) > len(full)]
    if tag_column and not (tag_column.isdecimal() and 2 <= int(tag_column) <= width):
        raise InputError(f"{path}: in a CoNLL file --label is a column's number, from 2 to {width}")
    column = int(tag_column) - 1 if tag_column else max(tagged, default=None)

    def record(start: int, rows: Sequence[list[str]]) -> Record:
        values = {"tokens": [cells[0] for cells in rows]}
        if column is not None:
            values["tags"] = [cells[column] for cells in rows]
        if others := [
            [cell for i, cell in enumerate(cells) if i not in (0, column)] for cells in rows if width > len(values)
        ]:
            values[OTHER_COLUMNS] = ["\t".join(cells) for cells in others]
        return Record(f"line {start}", values)

    def records() -> Iterator[Record]:
        sentence: list[list[str]] = []
        start = 0
        for number, line in enumerate(lines(), start=1):
            cells = _cells(line)
            sound = len(cells) == width and (column is None or bool(TAG.fullmatch(cells[column])))
            if not line.strip() or cells[0].upper() == "-DOCSTART-":
                if sentence:
                    yield record(start, sentence)
                sentence = []
            elif sound:
                start = start if sentence else number
                sentence.append(cells)
            elif sentence or not line.startswith("#"):  # a comment stands before a sentence; "#" with a tag is a token
                expected = f"{width} columns" + (", with a tag such as O, B-PER or I-PER" if column else "")
                raise InputError(f"{path}, line {number}: expected {expected}, not {line.strip()[:60]!r}")
        if sentence:
            yield record(start, sentence)

    columns = ["tokens", *(["tags"] if column else [])]
    return RecordTable(str(path), [*columns, *([OTHER_COLUMNS] if width > len(columns) else [])], records)
