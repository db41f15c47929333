"""The statistics as DataFrames. Each function takes runs, or whatever `load_run` opens."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clues_eval.leaderboard.as_run import open_run
from clues_eval.runner.run import Run

if TYPE_CHECKING:
    import pandas as pd

RunLike = Run | str | os.PathLike[str]


def summary(*runs: RunLike | Sequence[RunLike]) -> "pd.DataFrame":
    """Mean, deviation over splits and 95% interval for each task and shot count, and for the average.

    The average's `std` is the official one: the root of the tasks' summed variances.
    """
    from clues_eval.report.runs import board_of, run_report

    opened = open_runs(runs)
    return as_frame(run_report(opened, board_of(opened)).records)


def compare(a: RunLike, b: RunLike) -> "pd.DataFrame":
    """A minus B, paired, with intervals, Holm-corrected p-values and a verdict."""
    from clues_eval.stats.paired import compare_rows

    return as_frame(compare_rows(_open(a), _open(b)))


def _open(run: RunLike) -> Run:
    return run if isinstance(run, Run) else open_run(run)


def open_runs(runs: Sequence[RunLike | Sequence[RunLike]]) -> list[Run]:
    from clues_eval.report.runs import distinct

    listed = ([given] if isinstance(given, str | os.PathLike | Run) else given for given in runs)
    return distinct([_open(run) for some in listed for run in some])


def as_frame(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """What cannot be known, such as the deviation of one split, is `pd.NA` and never NaN."""
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=columns)
    gaps = {name: "Float64" if frame[name].isna().all() else None for name in frame if frame[name].isna().any()}
    return frame.assign(**{name: pd.array([row.get(name) for row in rows], kind) for name, kind in gaps.items()})
