"""Scoring an entry again from its stored predictions."""

from collections.abc import Callable, Iterator
from math import isclose
from pathlib import Path

from clues_eval.data.predictions import item_scores
from clues_eval.data.task import Task
from clues_eval.errors import InputError
from clues_eval.leaderboard.entry import Entry, figures, predictions_of, read_entry
from clues_eval.leaderboard.rules import violations
from clues_eval.runner.results import TaskSheet
from clues_eval.utils.files import digest

_TOLERANCE = 2e-4  # stored figures have four decimals


def file_faults(path: Path, official_task: Callable[[str], Task]) -> list[str]:
    try:
        entry = read_entry(path)
    except InputError as error:
        return [str(error).removeprefix(f"{path}: ")]
    return entry_faults(entry, official_task)


def entry_faults(entry: Entry, official_task: Callable[[str], Task]) -> list[str]:
    """Everything that is wrong with the entry; nothing if it can be trusted to be what its run gave."""
    if broken := list(violations(entry.results, entry.declared)):
        return broken
    tasks = {name: official_task(name) for name in entry.tasks}
    changed = [
        f"{name}: its {part!r} differ from the official data's"
        for name, task in tasks.items()
        for part, value in TaskSheet.of(task).to_json().items()
        if part in ("ids", "clusters", "splits") and entry.tasks[name][part] != value
    ]
    return changed or [*_cell_faults(entry, tasks), *_summary_faults(entry)]


def _cell_faults(entry: Entry, tasks: dict[str, Task]) -> Iterator[str]:
    for stored, result in zip(entry.cells, entry.results.cells, strict=True):
        test = tasks[stored.task].test
        predictions = predictions_of(result)
        if digest(result.answers) != stored.predictions_hash:
            yield f"{stored.cell}: the predictions were changed: they do not match their hash"
        for item, claimed, real in zip(test, stored.scores, item_scores(test, predictions), strict=True):
            if not _same(claimed, real):
                yield f"{stored.cell}: item {item.id} is stored as {claimed:g}, but its prediction scores {real:g}"
                break
        if not _same(stored.s1, result.s1):
            yield f"{stored.cell}: S1 is stored as {stored.s1:g}, but its items average {result.s1:g}"


def _summary_faults(entry: Entry) -> Iterator[str]:
    real = figures(entry.results)
    if [(f.task, f.shots) for f in entry.summary] != [(f.task, f.shots) for f in real]:
        yield "the summary does not list the tasks and shots of the cells"
        return
    for claimed, found in zip(entry.summary, real, strict=True):
        if not (_same(claimed.mean, found.mean) and _same(claimed.std or 0, found.std or 0)):
            yield (
                f"{found.task} {found.shots} shots: the summary says {claimed.mean} ± {claimed.std}, "
                f"but the cells give {found.mean} ± {found.std}"
            )


def _same(a: float, b: float) -> bool:
    return isclose(a, b, abs_tol=_TOLERANCE)
