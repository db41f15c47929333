"""Running a grid of cells."""

import os
import platform
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from datetime import UTC, datetime
from itertools import product
from operator import index
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from clues_eval.data.predictions import dump_predictions, item_scores
from clues_eval.data.suite import OFFICIAL, Location, open_suite
from clues_eval.data.task import DEFAULT_TEMPLATE, Task, unlocated
from clues_eval.errors import AdapterError, CluesError, InputError, explain, listing, origin
from clues_eval.progress import bars, duration, note, track
from clues_eval.runs.cell import Cell, optional_report, run_cell
from clues_eval.runs.identity import attributes, code_hashes, plain
from clues_eval.runs.run import Run, load_run
from clues_eval.runs.store import RunFolder, cell_key
from clues_eval.types import Method, takes

_LIBRARIES = ("clues_eval", "numpy", "torch", "transformers", "openai")


def evaluate(
    method: Method,
    suite: Location = OFFICIAL,
    *,
    out: Location,
    data: Location | None = None,
    tasks: Iterable[str] | None = None,
    shots: Iterable[int | Literal["all"]] | None = None,
    splits: Iterable[int] | None = None,
    seeds: Iterable[int] = (0,),
    templates: Iterable[str] = (DEFAULT_TEMPLATE,),
) -> Run:
    """Run every cell of the grid that `out` does not hold yet.

    `tasks`, `shots` and `splits` default to all that the suite has; `templates=["all"]` runs each
    template. A cell that raises is left in `Run.missing` and the others go on. If the method broke
    the protocol, `CluesError` is raised once they have finished.
    """
    if isinstance(method, type) or not callable(getattr(method, "fit", None)):
        raise InputError(f"a method is an instance with fit(task, train, seed), and {method!r:.60} is not")
    opened = open_suite(suite, data)
    chosen = {task.name: task for task in taken_by(method, opened.tasks(_listed("tasks", tasks)))}
    sizes, numbers = _numbers("shots", shots, "all"), _numbers("splits", splits)
    seeds, templates = _numbers("seeds", seeds) or [0], _listed("templates", templates) or [DEFAULT_TEMPLATE]
    cells = [cell for task in chosen.values() for cell in _grid(task, sizes, numbers, seeds, templates)]
    folder = RunFolder(Path(out))
    # Whatever a method prints is progress, not a result.
    with bars(), redirect_stdout(sys.stderr):
        manifest = folder.plan(opened.name, _describe(method), list(chosen.values()), cells)
        errors = _run_cells(method, chosen, {cell: cell_key(manifest, cell) for cell in cells}, folder)
    run = load_run(out)
    if not run.complete:
        note(incomplete_message(run))
    if broken := next((error for error in errors if isinstance(error, AdapterError)), None):
        raise broken
    return run


def taken_by(method: Method, tasks: Sequence[Task]) -> list[Task]:
    """Without the kinds of task that the method says it does not take."""
    taken = [task for task in tasks if takes(method, task.info.kind)]
    if skipped := listing(f"{task.name} ({task.info.kind})" for task in tasks if not takes(method, task.info.kind)):
        if not taken:
            raise InputError(f"the method takes none of these tasks: {skipped}")
        note(f"Skipping what the method does not take: {skipped}")
    return taken


def incomplete_message(run: Run) -> str:
    total = len(run.missing) + len(run.cells)
    return (
        f"The run {run.path} is incomplete: {len(run.missing)} of {total} cells have no score "
        f"(first: {run.missing[0]}). Repeat its command to resume it."
    )


def _listed(name: str, values: Any) -> list[Any] | None:
    if values is None:
        return None
    listed = [values] if isinstance(values, str | int) else list(dict.fromkeys(values))
    if not listed:
        raise InputError(f"{name}: the list is empty")
    return listed


def _numbers(name: str, values: Any, word: str = "") -> list[Any] | None:
    listed = _listed(name, values)
    numbers = [value for value in listed or () if not word or value != word]
    if not all(hasattr(value, "__index__") and 0 <= value < 2**32 for value in numbers):
        raise InputError(f"{name}: expected whole numbers from 0 to {2**32 - 1}, not {listed}")
    return listed and [index(value) if value in numbers else value for value in listed]


def _grid(
    task: Task, shots: list[int] | None, splits: list[int] | None, seeds: list[int], templates: list[str]
) -> list[Cell]:
    names = task.template_names if templates == ["all"] else templates
    cells = []
    for size in dict.fromkeys(map(task.size, shots or task.shots or [0])):
        for split, seed, template in product(splits if splits and size else task.splits(size), seeds, names):
            task.train(size, split), task.info_for(template)  # refuse a bad grid before any work
            cells.append(Cell(task.name, size, split, seed, template))
    return cells


def _describe(method: Method) -> dict[str, Any]:
    identity = optional_report(method, "identity")
    return {
        "name": str(identity.pop("name", type(method).__name__)),
        "settings": identity.pop("settings") if "settings" in identity else plain(attributes(method)),
        "code": code_hashes(method),
        "identity": identity,
    }


def _run_cells(
    method: Method, tasks: Mapping[str, Task], keys: Mapping[Cell, str], folder: RunFolder
) -> list[Exception]:
    pending = [cell for cell, key in keys.items() if folder.record(cell, key) is None]
    if len(pending) < len(keys):
        note(f"Resuming {folder.path}: {len(keys) - len(pending)} of {len(keys)} cells are done.")
    errors: list[Exception] = []
    clock = _Clock(pending)
    # The first pass skips cells that another process holds; the second waits for them, or takes them over.
    for wait in (False, True):
        for cell in track(list(clock.left), "cells"):
            with folder.claim(cell, wait) as claimed:
                if not claimed:
                    continue
                outcome = "done by another process"
                try:
                    if folder.record(cell, keys[cell]) is None:
                        outcome = f"S1 {_run_and_store(method, tasks[cell.task], cell, keys[cell], folder):.1f}"
                except (Exception, SystemExit) as error:
                    if isinstance(error, CluesError) and not isinstance(error, AdapterError):
                        raise  # a missing model or a full disk would fail every other cell too
                    errors += [error] if isinstance(error, AdapterError) else []
                    outcome = f"failed: {explain(error)}{origin(error)}"
                note(clock.finished(cell, outcome))
    return errors


def _run_and_store(method: Method, task: Task, cell: Cell, key: str, folder: RunFolder) -> float:
    train = task.train(cell.shots, cell.split)
    examples, queries = [item.example for item in train], [item.query for item in task.test]
    predictions, facts = run_cell(method, task.info_for(cell.template), examples, queries, cell.seed)
    details = {"facts": facts | {"answers_not_in_context": len(unlocated(train))}, "environment": _environment()}
    folder.finish(cell, key, dump_predictions(task.test, predictions), details)
    return fmean(item_scores(task.test, predictions))


def _environment() -> dict[str, Any]:
    versions = {name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version(), **versions},
    }


class _Clock:
    """Estimates the time left task by task, since one task can cost a hundred times another."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.left, self.total = list(cells), len(cells)
        self._spent: dict[str, list[float]] = {}
        self._mark = time.monotonic()

    def finished(self, cell: Cell, outcome: str) -> str:
        seconds, self._mark = time.monotonic() - self._mark, time.monotonic()
        self._spent.setdefault(cell.task, []).append(seconds)
        self.left.remove(cell)
        pace = {task: fmean(times) for task, times in self._spent.items()}
        left = sum(pace.get(other.task, fmean(pace.values())) for other in self.left)
        estimate = f", about {duration(left)} left" if self.left else ""
        return f"[{self.total - len(self.left)}/{self.total}] {cell}: {outcome} ({duration(seconds)}{estimate})"
