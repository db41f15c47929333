"""Opening any supported file, by what it holds rather than by what it is called."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from clues_eval.data.io import conll, containers, seq_in
from clues_eval.data.io.delimited import read_delimited
from clues_eval.data.io.in_memory import read_in_memory
from clues_eval.data.io.json_files import read_json
from clues_eval.data.io.records import ReadOptions, RecordTable
from clues_eval.errors import InputError
from clues_eval.utils import decoding

Data: TypeAlias = str | os.PathLike[str] | Any
"""A path, `hf:OWNER/NAME`, a DataFrame, a `datasets.Dataset`, or a list of dicts."""
_HUB_NAME = re.compile(r"(hf:)?[\w.-]+/[\w-]+(:[\w.-]+)?")
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as .xlsx",
    b"\x1f\x8b": "compressed; unpack it first",
    b"%PDF": "a PDF, not a table",
}


def open_table(
    data: Data, options: ReadOptions, *, entities: bool, labelled: bool, tags: str | None = None
) -> RecordTable:
    """With `entities`, the file may be in CoNLL columns, and `tags` may number the one that holds the tags."""
    if not isinstance(data, str | os.PathLike):
        return read_in_memory(data, options)
    source = os.fspath(data)
    path = Path(source).expanduser()
    if (path / seq_in.TEXTS).is_file():
        return seq_in.read_seq_in(path, options, entities)
    if path.is_dir():
        return containers.read_dataset(str(path), options)
    if not path.exists():
        # A mistyped path must not be sent to the hub, so a name that could be one is not.
        if source.startswith("hf:") or (_HUB_NAME.fullmatch(source) and not path.parent.exists()):
            return containers.read_dataset(source.removeprefix("hf:"), options)
        raise InputError(f"{source}: no such file. For a data set on the hub, write hf:OWNER/NAME")
    if not path.is_file():
        raise InputError(f"{source}: this is not a regular file, and it has to be read more than once")
    try:
        with path.open("rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise InputError(f"{source}: cannot read it: {error.strerror}") from None
    for start, what in _UNSUPPORTED.items():
        if signature.startswith(start):
            raise InputError(f"{source}: this file is {what}")
    if signature == b"PK\x03\x04":
        return containers.read_excel(path, options)
    if signature == b"PAR1":
        return containers.read_parquet(path)
    lines = partial(decoding.lines, path, decoding.find_encoding(path, options.encoding))
    first = next((line.strip() for line in lines() if line.strip()), None)
    if first is None:
        raise InputError(f"{source}: the file is empty")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\{\s*"|\[\s*\{|[\[{]$', first):
        return read_json(path, lines)
    if entities and conll.looks_like_conll(path, lines):
        return conll.read_conll(path, lines, tags)
    return read_delimited(path, lines, options, labelled)
