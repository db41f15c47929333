"""The statistics as DataFrames. Each function takes runs, or the paths of runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clues_eval.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd

RunLike = Run | str | os.PathLike[str]


@dataclass(frozen=True)
class Variance:
    components: "pd.DataFrame"
    """For each task and shot count: the interval, the shares of the noise, and the detectable gap."""
    splits: "pd.DataFrame"
    flips: "pd.DataFrame"
    templates: "pd.DataFrame"


def summary(*runs: RunLike) -> "pd.DataFrame":
    """Mean, deviation over splits and 95% interval for each task and shot count, and for the average."""
    from clues_eval.report.runs import board_of, distinct, run_report

    opened = distinct([_open(run) for run in runs])
    return _frame(run_report(opened, board_of(opened)).records)


def compare(a: RunLike, b: RunLike) -> "pd.DataFrame":
    """A minus B, paired, with intervals, Holm-corrected p-values and a verdict."""
    from clues_eval.stats.paired import compare_rows

    return _frame(compare_rows(_open(a), _open(b)))


def variance(*runs: RunLike) -> Variance:
    """Where the noise in each score comes from."""
    from clues_eval.report.runs import distinct
    from clues_eval.stats.variance import variance_rows

    found = variance_rows(distinct([_open(run) for run in runs]))
    return Variance(**{name: _frame(rows) for name, rows in found.items()})


def _open(run: RunLike) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def _frame(rows: Sequence[Mapping[str, Any]]) -> "pd.DataFrame":
    """What cannot be known, such as the deviation of one split, is `pd.NA` and never NaN."""
    import pandas as pd

    frame = pd.DataFrame(list(rows))
    gaps = [name for name in frame if frame[name].isna().any()]
    return frame.assign(**{name: pd.array([row.get(name) for row in rows]) for name in gaps})
