"""Class labels: split where a cell has several, named where they are numbers, and spelt one way."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clues_eval.data.io.records import as_text
from clues_eval.data.task import text_key
from clues_eval.errors import InputError, listing
from clues_eval.utils.files import read_text
from clues_eval.utils.progress import note

_SEVERAL = re.compile(r"\s*[,;|，、]\s*")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")


def split_labels(source: str, cells: Sequence[Any], multi_label: bool | None) -> tuple[list[list[str]], bool]:
    """Each cell's labels, and whether the task is multi-label."""
    cells = [as_list(cell) for cell in cells]
    texts = [as_text(cell) for cell in cells if not isinstance(cell, list)]
    if multi_label is None:
        alone = {text for text in texts if not _SEVERAL.search(text)}
        parts = [part for text in texts if text not in alone for part in _SEVERAL.split(text)]
        # "billing, late" is two labels if they also occur on their own; "Food, drink and tobacco" is one.
        listed = any(isinstance(cell, list) and len(cell) != 1 for cell in cells)
        multi_label = listed or 2 * sum(part in alone or part.isdecimal() for part in parts) > len(parts) > 0
        if multi_label:
            note(f"{source}: some rows have several labels, so this is multi-label; --single-label says otherwise.")
    split = [
        cell if isinstance(cell, list) else _SEVERAL.split(as_text(cell)) if multi_label else [cell] for cell in cells
    ]
    return [[tidy for part in parts for tidy in [_tidy(part)] if tidy] for parts in split], multi_label


def as_list(cell: Any) -> Any:
    """A flat file can hold a list only as JSON text."""
    try:
        return json.loads(cell) if isinstance(cell, str) and re.match(r'\s*\[\s*["\[\]{]', cell) else cell
    except (ValueError, RecursionError):
        return cell


def _tidy(label: Any) -> str:
    return unicodedata.normalize("NFC", " ".join(as_text(label).split()))


def spellings(source: str, labels: Sequence[str], preferred: Sequence[str] = ()) -> dict[str, str]:
    """`Positive`, `positive` and `positive.` are one label, spelt as most rows spell it."""
    counts = Counter(labels)
    usual = {_folded(label): label for label in [*sorted(counts, key=lambda label: (counts[label], label)), *preferred]}
    if merged := [f"{label!r} as {usual[_folded(label)]!r}" for label in counts if usual[_folded(label)] != label]:
        note(f"{source}: read {listing(merged)}.")
    return {label: usual[_folded(label)] for label in counts}


def _folded(label: str) -> str:
    return text_key(label).removesuffix(".")


def in_order(labels: Sequence[str]) -> list[str]:
    numeric = is_numeric(labels)
    return sorted(set(labels), key=lambda label: (float(label) if numeric else 0, label.casefold(), label))


def is_numeric(labels: Sequence[str]) -> bool:
    return all(_NUMBER.fullmatch(label) for label in labels)


def parse_label_names(given: str | Sequence[str]) -> list[str]:
    """Read `--label-names`: `a,b,c`, or `0=a,1=b`, or a file with one on each line, or a list."""
    if not isinstance(given, str):
        return list(map(_tidy, given))
    from_file = os.path.isfile(given)  # noqa: PTH113  (Path.is_file raises on a list that is too long for a name)
    names = [_tidy(name) for name in (read_text(Path(given)).split("\n") if from_file else given.split(","))]
    if len(names := [name for name in names if name]) < 2:
        raise InputError(f"--label-names: {given!r} is neither a file of names nor two or more names joined by commas")
    return names


def naming(source: str, found: Sequence[str], names: Sequence[str], first: int | None = None) -> Mapping[str, str]:
    """The name of each label, in the order of `names`. A plain list counts from `first`, if that is known."""
    folded = {name.casefold() for name in names}
    if all("=" in name for name in names) and first is None:
        mapping = {old.strip(): new.strip() for old, _, new in (name.partition("=") for name in names)}
    elif first is None and all(label.casefold() in folded for label in found):
        mapping = {name: name for name in names}
    elif first is None and is_numeric(found) and len(set(found)) == len(names):
        mapping = dict(zip(in_order(found), names, strict=True))
    else:
        starts = [start for start in (0, 1) if set(found) <= {str(start + n) for n in range(len(names))}]
        if first is None and len(starts) != 1:
            raise InputError(
                f"{source}: cannot tell how the {len(names)} names go with the labels {listing(in_order(found))}. "
                "Give them as --label-names 0=first,1=second"
            )
        mapping = {str(number): name for number, name in enumerate(names, starts[0] if first is None else first)}
    if not all(mapping.values()):
        raise InputError("--label-names: a name is empty")
    if renamed := [f"{old} = {new}" for old, new in mapping.items() if old != new]:
        note(f"{source}: named the labels {listing(renamed)}.")
    return mapping
