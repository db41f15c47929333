"""Finding a text file's encoding, and reading its lines."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from clues_eval.errors import InputError
from clues_eval.utils.files import marked_encoding
from clues_eval.utils.progress import note

MAX_LINE = 32_000_000
_UNDECODED = re.compile("[\udc80-\udcff]")
_CHINESE = ("gb18030", "gbk", "gb2312")


def find_encoding(path: Path, given: str | None) -> str:
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise InputError(f"--encoding: {given!r} is not a known text encoding") from None
        return "utf-8-sig" if codecs.lookup(given).name == "utf-8" else given
    with path.open("rb") as file:
        start = file.read(4096)
    if marked := marked_encoding(start):
        return marked
    for encoding, half, other in (("utf-16-le", 1, 0), ("utf-16-be", 0, 1)):
        if start[half::2].count(0) > max(len(start) // 50, 4 * start[other::2].count(0)):
            return encoding
    foreign = list(islice((line for line in _raw_lines(path, "utf-8") if not line[1].isascii()), 5000))
    broken = [number for number, line in foreign if _UNDECODED.search(line)]
    if not broken:
        return "utf-8"
    guess = _legacy([line.encode(errors="surrogateescape") for _, line in foreign])
    # Mostly sound UTF-8 means a damaged or mixed file, of which any one encoding would garble a part.
    if guess is None or 2 * len(broken) <= len(foreign):
        raise InputError(
            f"{path}, line {broken[0]}: this is not UTF-8, and the encoding cannot be told safely. "
            "Save the file as UTF-8, or give --encoding"
        )
    note(f"{path}: not UTF-8 (see line {broken[0]}), so read as {guess}; --encoding sets another.")
    return guess


def _legacy(lines: list[bytes]) -> str | None:
    from charset_normalizer import from_bytes

    data = b"".join(lines)
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
    if sum(runs) < 1.6 * len(runs):  # an accent here and there, as in Western languages
        return "cp1252" if not re.search(rb"[\x81\x8d\x8f\x90\x9d]", data) else None
    best = from_bytes(data).best()
    return "gb18030" if best and best.encoding in _CHINESE else None


def _raw_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    number = 0
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    raise InputError(f"{path}, line {number}: the line is over {MAX_LINE:,} characters long")
                yield number, line
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: this is not {encoding} text; give --encoding") from None


def lines(path: Path, encoding: str) -> Iterator[str]:
    """With `\\n` for every kind of line end."""
    for number, line in _raw_lines(path, encoding):
        if "\0" in line:
            raise InputError(f"{path}, line {number}: it holds a NUL character, so this is not plain text")
        if not line.isascii() and _UNDECODED.search(line):
            raise InputError(f"{path}, line {number}: this is not {encoding} text; give --encoding")
        yield line
