"""Opening an entry wherever a run is expected."""

import os
from dataclasses import replace
from pathlib import Path

from clues_eval.data.predictions import score_predictions
from clues_eval.data.suite import OFFICIAL, open_suite
from clues_eval.errors import InputError, unknown
from clues_eval.runner.run import Run, load_run, row_of
from clues_eval.utils.files import bundled

ENTRY = "entry:"


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run's folder; or a leaderboard entry, by its file or as `entry:NAME`.

    A run needs neither the model nor the suite. An entry holds no text, and so needs the official data.
    """
    given = Path(path)
    if str(path).startswith(ENTRY) and not given.exists():
        if str(path) not in (known := named_entries()):
            raise unknown("entry", str(path), known)
        return _from_entry(known[str(path)])
    return _from_entry(given) if given.is_file() and given.suffix == ".json" else load_run(given)


def named_entries() -> dict[str, Path]:
    """Those that ship with the package, and those in ./leaderboard, each as `entry:` and its file's name."""
    from clues_eval.leaderboard.folder import LOCAL, LeaderboardFolder

    folders = map(LeaderboardFolder, (bundled("leaderboard"), LOCAL))
    return {ENTRY + path.stem: path for folder in folders for path in folder.entry_paths()}


def _from_entry(path: Path) -> Run:
    from clues_eval.leaderboard.entry import predictions_of, read_entry
    from clues_eval.leaderboard.verify import entry_faults

    entry, tasks = read_entry(path), {task.name: task for task in open_suite(OFFICIAL).tasks()}
    for fault in entry_faults(entry, tasks.__getitem__):
        raise InputError(f"{path}: {fault}")
    found = entry.results
    predictions = {result.cell: predictions_of(result) for result in found.cells}
    rows = [
        row_of(r.cell, r.facts, score_predictions(tasks[r.cell.task].test, predictions[r.cell]), None)
        for r in found.cells
    ]
    sheets = {name: found.tasks[name] for name in tasks if name in found.tasks}  # in the suite's order
    items, infos = {name: tasks[name].test for name in sheets}, {name: tasks[name].info for name in sheets}
    cells = [replace(r, facts={**r.facts, "environment": entry.environment}) for r in found.cells]
    return Run(found.name, OFFICIAL, found.method, sheets, cells, path, [], items, rows, infos, predictions)
