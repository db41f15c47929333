"""Reading back the training sets of a run, for studies of why its splits differ."""

from collections.abc import Sequence
from contextlib import suppress

from clues_eval.data.items import Item, parse_items
from clues_eval.data.suite import open_suite
from clues_eval.errors import CluesError
from clues_eval.runner.run import Run
from clues_eval.runner.store import RunFolder

TrainingSets = dict[tuple[int, int], Sequence[Item]]
"""By (shots, split)."""


def read_training_sets(run: Run, task: str) -> TrainingSets:
    """Return the training sets of a task's finished cells.

    A run's folder holds them, unless an early release made it; those that it lacks are left out. A leaderboard
    entry holds no text, so its sets come from its suite.
    """
    cells = {(r.cell.shots, r.cell.split): r.cell for r in run.cells if r.cell.task == task and r.cell.shots}
    if run.path.is_dir():
        folder = RunFolder(run.path)
        texts = {key: (folder.training_text(cell), folder.train_path(cell)) for key, cell in cells.items()}
        return {key: parse_items(text, path) for key, (text, path) in texts.items() if text}
    with suppress(CluesError):
        if (source := open_suite(run.suite).task(task)).data_hash == run.tasks[task].data_hash:
            return {key: source.train(*key) for key in cells}
    return {}
