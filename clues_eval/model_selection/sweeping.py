"""A sweep: a grid of settings or of methods, as one ordinary run for each combination."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from clues_eval.utils.files import digest
from clues_eval.utils.yaml_files import Declared, Fault, Text, read_yaml

FORMAT = 1
_MOST_RUNS = 500
_AS_LIST = BeforeValidator(
    lambda given: [part.strip() for part in given.split(",")] if isinstance(given, str) else given
)
_Number = Annotated[int, Field(ge=0)]


class Sweep(Declared):
    format: int = FORMAT
    method: Text | None = None
    """None where the grid lists methods."""
    grid: Annotated[dict[Text, Annotated[list[Text], _AS_LIST, Field(min_length=1)]], Field(min_length=1)]
    set: dict[Text, Text] = {}
    suite: Text | None = None
    tasks: Annotated[list[Text], _AS_LIST] | None = None
    shots: Annotated[list[_Number | Literal["all"]], _AS_LIST] | None = None
    splits: Annotated[list[_Number], _AS_LIST] | None = None
    seeds: Annotated[list[_Number], _AS_LIST] = [0]


class Variant(NamedTuple):
    name: str
    """Its run's folder."""
    method: str
    settings: Mapping[str, str]


def read_sweep(path: Path) -> Sweep:
    return read_yaml(path, "a sweep", FORMAT, Sweep, _checked)


def _checked(sweep: Sweep) -> Sweep:
    if not sweep.method and "method" not in sweep.grid:
        raise Fault(("method",), "it is missing; name one here, or several under 'grid'")
    for key in sweep.grid.keys() & sweep.set.keys():
        raise Fault(("grid", key), "it is also under 'set'")
    if (count := prod(map(len, sweep.grid.values()))) > _MOST_RUNS:
        raise Fault(("grid",), f"it makes {count:,} runs, and the most is {_MOST_RUNS}")
    return sweep


def variants(sweep: Sweep) -> list[Variant]:
    combinations = (dict(zip(sweep.grid, values, strict=True)) for values in product(*sweep.grid.values()))
    named = {_name(varied): sweep.set | varied for varied in combinations}
    return [Variant(name, sweep.method or settings.pop("method"), settings) for name, settings in named.items()]


def _name(varied: Mapping[str, Any]) -> str:
    """It depends on no other variant, so a grid can grow. Where it cannot be spelled in full, a hash keeps it apart."""
    whole = ",".join(f"{key}={value}" for key, value in varied.items())
    short = ",".join(f"{key}={value.rstrip('/').rpartition('/')[2]}" for key, value in varied.items())
    safe = re.sub(r"[^\w=,.+-]", "_", short).lstrip(".")[:60]
    return safe if safe == whole else f"{safe}~{digest(whole)[:6]}"
