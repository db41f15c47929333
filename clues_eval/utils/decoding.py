"""Reading the lines of a user's text file, which may be gzipped and need not be UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from clues_eval.errors import InputError
from clues_eval.utils.progress import note

MAX_LINE = 32_000_000
MAX_UNPACKED = 2**31
"""Bytes that a compressed file may grow to."""
_ENCODINGS = ["utf_8", "cp1252", "gb18030", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
"""Those that are recognised without `--encoding`. Of two that fit equally well, the earlier wins."""
_LIKE_CHINESE = ["euc_kr", "euc_jp"]
"""Korean and Japanese files are valid GB18030 too, so these are tried in order to tell them from it."""
_SAMPLE = 2**18
_UNDECODED = re.compile("[\udc80-\udcff]")
# Western text has neither the byte pairs of UTF-8 nor long runs of accents.
_NOT_CP1252 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}|[\xa1-\xff]{4}")


@contextmanager
def unpacked(path: Path) -> Iterator[Any]:
    """Open a file for reading bytes, through gzip if it is compressed."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"the gzip file is damaged ({error})"
        raise InputError(f"{path}: cannot read it: {cause}") from None


def find_encoding(path: Path, given: str | None) -> str:
    """Return the encoding that the user gave, or else the one that charset-normalizer finds to fit the file."""
    from charset_normalizer import from_bytes

    if given:
        try:
            "".encode(given)
        except LookupError:
            raise InputError(f"--encoding: {given!r} is not a known text encoding") from None
        return given
    sample = _sample(path)
    matches = from_bytes(
        sample, cp_isolation=_ENCODINGS + _LIKE_CHINESE, threshold=float("inf"), preemptive_behaviour=False
    )
    # Not matches.best(), which takes some valid UTF-8 for cp1252, and a curly apostrophe for Chinese.
    ranked = [
        (0 if match.bom or (match.encoding == "utf_8" and b"\0" not in sample) else max(match.chaos, 0.1), name)
        for name in _ENCODINGS
        for match in matches
        if match.encoding == name
    ]
    chaos, name = min(ranked, key=lambda pair: pair[0], default=(1, ""))
    east_asian = [match.encoding for match in matches if match.encoding in ("gb18030", *_LIKE_CHINESE)]  # best first
    if chaos >= 0.2 or (name == "cp1252" and _NOT_CP1252.search(sample)) or name in east_asian[1:]:
        return "utf-8"  # so that reading stops at the first line that is not, and asks for --encoding
    if not name.startswith("utf"):
        note(f"{path}: not UTF-8, so read as {name}; --encoding sets another.")
    return codecs.lookup(name).name


def _sample(path: Path) -> bytes:
    """The first block that is not plain ASCII, since only such a block tells encodings apart."""
    with unpacked(path) as file:
        blocks = iter(lambda: file.read(_SAMPLE) + file.readline(MAX_LINE), b"")
        telling = (block for block in blocks if not block.isascii() or b"\0" in block or file.tell() > MAX_UNPACKED)
        sample: bytes = next(telling, b"")
    # A line of UTF-16 or UTF-32 goes on for some zero bytes after its 0x0A.
    return sample + b"\0" * (-len(sample) % (4 if b"\0\0\0" in sample else 2)) if b"\0" in sample else sample


def lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines, with `\\n` for every kind of line end and without a byte-order mark."""
    number = size = 0
    advice = f"this is not {encoding.upper()} text. Save the file as UTF-8, or give --encoding"
    with unpacked(path) as file, io.TextIOWrapper(file, encoding, "surrogateescape") as text:
        limit = MAX_UNPACKED if isinstance(file, gzip.GzipFile) else float("inf")
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), start=1):
                if (size := size + len(line)) > limit:
                    raise InputError(f"{path}: it unpacks to more than {limit:,} bytes; unpack it first")
                if len(line) == MAX_LINE:
                    raise InputError(f"{path}, line {number}: the line is over {MAX_LINE:,} characters long")
                if "\0" in line:
                    raise InputError(f"{path}, line {number}: it holds a NUL character, so this is not plain text")
                if not line.isascii() and _UNDECODED.search(line):
                    raise InputError(f"{path}, line {number}: {advice}")
                yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise InputError(f"{path}, after line {number}: {advice}") from None
