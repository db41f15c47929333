"""Reading and writing files: decoded with care, written atomically, and blamed by name and line."""

import codecs
import hashlib
import json
import os
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from clues_eval.errors import CluesError, InputError

_PACKAGE = Path(__file__).parents[1]
MAX_FILE = 2**30
MAX_NESTING = 100
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def bundled(folder: str) -> Path:
    """One of the four data folders: inside the package in a wheel, beside it in a checkout."""
    installed = _PACKAGE / "_bundled"
    return (installed if installed.is_dir() else _PACKAGE.parent) / folder


def digest(value: Any) -> str:
    """The SHA-256 of bytes, or of a JSON value in canonical form."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


def file_digest(path: Path) -> str:
    """For a file of any size."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None


def read_bytes(path: Path, limit: int = MAX_FILE) -> bytes:
    try:
        size = path.stat().st_size
        with path.open("rb") as file:  # a pipe has no size, so it is read up to the limit
            content = b"" if size > limit else file.read(-1 if path.is_file() else limit + 1)
        if max(size, len(content)) > limit:
            raise InputError(f"{path}: the file is over the limit of {limit:,} bytes")
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    return content


def marked_encoding(data: bytes) -> str | None:
    return next((name for mark, name in _MARKS if data.startswith(mark)), None)


def decode(data: bytes, source: object) -> str:
    """UTF-8, or what a byte-order mark says. Guessing another encoding could silently change a span."""
    encoding = marked_encoding(data) or "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{source}: this is binary, or UTF-16 with no byte-order mark; save it as UTF-8")
    return re.sub(r"\r+\n|\r", "\n", text)


def read_text(path: Path, limit: int = MAX_FILE) -> str:
    return decode(read_bytes(path, limit), path)


def json_lines(text: str, source: object) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, `FILE, line N`. Blank lines are skipped."""
    # Not splitlines(): it also splits at U+2028 and others, which are legal inside a JSON string.
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"{source}, line {number}", _json_object(line, source, number)


def read_stored(path: Path, what: str, version: int) -> dict[str, Any]:
    """A JSON file that we wrote, in a format that this release knows."""
    stored = _json_object(read_text(path), path)
    check_format(stored.get("format"), path, what, version)
    return stored


def check_format(found: object, path: Path, what: str, version: int) -> None:
    if type(found) is not int or found < 1:
        raise InputError(f"{path}: this is not {what}: it has no format version")
    if found > version:
        raise InputError(f"{path}: format {found} is newer than this release reads; upgrade clues-eval")


def parse_json(text: str, source: object, line: int | None = None) -> Any:
    """A whole file's text, or with `line`, one line of JSON Lines."""
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
        if text.count("[") + text.count("{") > MAX_NESTING and _depth(value) > MAX_NESTING:
            raise RecursionError
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        hint = "; expected one JSON object on each line" if line else ""
        raise InputError(f"{source}, line {line or error.lineno}: {cause}{hint}") from None
    except (RecursionError, ValueError) as error:
        cause = (
            f"the JSON is nested too deeply (over {MAX_NESTING})" if isinstance(error, RecursionError) else str(error)
        )
        raise InputError(f"{source}, line {line or 1}: {cause}") from None
    return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [inner for inner in level if isinstance(inner, list | dict)]:
        depth, level = (
            depth + 1,
            [v for inner in level for v in (inner.values() if isinstance(inner, dict) else inner)],
        )
    return depth


def _json_object(text: str, source: object, line: int | None = None) -> dict[str, Any]:
    value = parse_json(text, source, line)
    if not isinstance(value, dict):
        raise InputError(f"{source}, line {line or 1}: expected a JSON object, not {type(value).__name__}")
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"the key {Counter(keys).most_common(1)[0][0]!r} occurs twice")
    return value


def as_json_lines(rows: Iterable[Any]) -> str:
    return "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows)


def as_json(value: Any) -> str:
    """Indented, but with each list of plain values on one line, which keeps item scores readable."""
    return _indented(value, "\n") + "\n"


def _indented(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(str(key))}: {_indented(item, inner)}" for key, item in value.items()]
        return "{" + ",".join(lines) + indent + "}"
    if isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value):
        return "[" + ",".join(inner + _indented(item, inner) for item in value) + indent + "]"
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """After a kill, an error or a full disk the path holds its old content or the new, never a part."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("wb") as file:
                yield file
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CluesError(f"{path}: cannot write it: {error.strerror or error}") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


@contextmanager
def replace_folder(folder: Path) -> Iterator[Path]:
    """A new folder that takes this one's place once it is filled, so that a failure changes nothing."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as staging:
        new = Path(staging, "new")
        new.mkdir()
        yield new
        if folder.exists():
            folder.rename(Path(staging, "old"))
        new.rename(folder)
