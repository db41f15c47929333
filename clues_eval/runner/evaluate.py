"""Running a grid of cells."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from itertools import product
from operator import index
from pathlib import Path
from typing import Any, Literal

from clues_eval.data.suite import OFFICIAL, Location, Suite, open_suite
from clues_eval.data.task import DEFAULT_TEMPLATE, Task
from clues_eval.errors import InputError, listing
from clues_eval.protocol import Method, Wrapper, takes, unwrapped
from clues_eval.runner.cell import Cell, optional_report
from clues_eval.runner.dispatch import Dispatch
from clues_eval.runner.identity import attributes, code_hashes, plain
from clues_eval.runner.run import Run, load_run
from clues_eval.runner.sources import source_hashes
from clues_eval.runner.store import RunFolder, cell_key
from clues_eval.runner.workers import Executor, check_executor, workers_for
from clues_eval.utils.progress import bars, info, note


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
    executor: Executor = "serial",
    workers: int | None = None,
) -> Run:
    """Run every cell of the grid that `out` does not hold yet.

    `tasks`, `shots` and `splits` default to all that the suite has; `templates=["all"]` runs each template.
    `seeds` lists them, as `range(3)` does. A cell that raises is left in `Run.missing` and the others go on. If the
    method broke the protocol, `CluesError` is raised once they have finished. The `executor`
    decides only where cells run.
    """
    if isinstance(method, type) or not callable(getattr(method, "fit", None)):
        hint = f"; try load_method({method!r})" if isinstance(method, str) else ""
        raise InputError(f"a method is an instance with fit(task, train, seed), and {method!r:.60} is not{hint}")
    check_executor(method, executor, workers)
    opened = open_suite(suite, data)
    chosen, cells = grid_of(method, opened, tasks, shots, splits, seeds, templates)
    folder = RunFolder(Path(out))
    version_on = getattr(unwrapped(method), "version_on", lambda task: None)
    versions = {name: version_on(task.info) for name, task in chosen.items()}
    # Whatever a method prints is progress, not a result.
    with bars(), redirect_stdout(sys.stderr):
        manifest = folder.plan(
            opened.name, _describe(method), list(chosen.values()), cells, versions, source_hashes(method)
        )
        dispatch = Dispatch(folder, chosen, {cell: cell_key(manifest, cell) for cell in cells})
        if len(dispatch.left) < len(cells):
            info(f"Resuming {folder.path}: {len(cells) - len(dispatch.left)} of {len(cells)} cells are done.")
        with workers_for(method, executor, workers, len(dispatch.left)) as team:
            dispatch.run(team)
    run = load_run(out)
    if not run.complete:
        note(incomplete_message(run))
    if dispatch.errors:
        raise dispatch.errors[0]
    return run


def grid_of(
    method: Method,
    suite: Suite,
    tasks: Iterable[str] | None,
    shots: Iterable[int | Literal["all"]] | None,
    splits: Iterable[int] | None,
    seeds: Iterable[int],
    templates: Iterable[str],
) -> tuple[dict[str, Task], list[Cell]]:
    chosen = {task.name: task for task in taken_by(method, suite.tasks(_listed("tasks", tasks)))}
    sizes, numbers = _numbers("shots", shots, "all"), _numbers("splits", splits)
    seeds, templates = _numbers("seeds", seeds) or [0], _listed("templates", templates) or [DEFAULT_TEMPLATE]
    return chosen, [cell for task in chosen.values() for cell in _grid(task, sizes, numbers, seeds, templates)]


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
        f"(first: {run.missing[0]}). Repeat its command to resume it; an edited adapter needs a new --out."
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
    if isinstance(method, Wrapper):
        inner = _describe(method.method)
        return inner | {"name": f"{inner['name']}+{method.name}", "identity": inner["identity"] | method.identity()}
    identity = optional_report(method, "identity")
    return {
        "name": str(identity.pop("name", type(method).__name__)),
        "settings": identity.pop("settings") if "settings" in identity else plain(attributes(method)),
        "code": code_hashes(method),
        "identity": identity,
    }
