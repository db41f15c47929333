"""The statistics as DataFrames. Each function takes runs, or whatever `load_run` opens."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clues_eval.leaderboard.as_run import open_run
from clues_eval.runs.run import Run

if TYPE_CHECKING:
    import pandas as pd

RunLike = Run | str | os.PathLike[str]
_KEY = ("run", "task", "shots", "template")
# The frames that can be empty.
_COLUMNS = {
    "flips": (*_KEY, "id", "distinct", "s1", "std", "answers"),
    "templates": (*_KEY, "mean", "template_std", "template_range"),
}


@dataclass(frozen=True, repr=False)
class Variance:
    """Four DataFrames. docs/statistics.md explains their columns."""

    components: "pd.DataFrame"
    """For each task and shot count: the interval, the shares of the noise, and the detectable gap."""
    splits: "pd.DataFrame"
    flips: "pd.DataFrame"
    templates: "pd.DataFrame"

    def __repr__(self) -> str:
        return f"{self.components!r}\n\n{self._others()}"

    def _repr_html_(self) -> str:
        return f"{self.components._repr_html_()}<p>{self._others()}</p>"

    def _others(self) -> str:
        others = (f".{name} ({len(getattr(self, name))} rows)" for name in ("splits", "flips", "templates"))
        return f"This is .components. See also {', '.join(others)}."


def summary(*runs: RunLike | Sequence[RunLike]) -> "pd.DataFrame":
    """Mean, deviation over splits and 95% interval for each task and shot count, and for the average.

    The average's `std` is the official one: the root of the tasks' summed variances.
    """
    from clues_eval.report.runs import board_of, run_report

    opened = _open_all(runs)
    return _frame(run_report(opened, board_of(opened)).records)


def compare(a: RunLike, b: RunLike) -> "pd.DataFrame":
    """A minus B, paired, with intervals, Holm-corrected p-values and a verdict."""
    from clues_eval.stats.paired import compare_rows

    return _frame(compare_rows(_open(a), _open(b)))


def variance(*runs: RunLike | Sequence[RunLike]) -> Variance:
    """Where the noise in each score comes from, as the frames `components`, `splits`, `flips` and `templates`."""
    from clues_eval.stats.variance import variance_rows

    found = variance_rows(_open_all(runs))
    return Variance(**{name: _frame(rows, _COLUMNS.get(name)) for name, rows in found.items()})


def _open(run: RunLike) -> Run:
    return run if isinstance(run, Run) else open_run(run)


def _open_all(runs: Sequence[RunLike | Sequence[RunLike]]) -> list[Run]:
    from clues_eval.report.runs import distinct

    listed = ([given] if isinstance(given, str | os.PathLike | Run) else given for given in runs)
    return distinct([_open(run) for some in listed for run in some])


def _frame(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """What cannot be known, such as the deviation of one split, is `pd.NA` and never NaN."""
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=columns)
    gaps = {name: "Float64" if frame[name].isna().all() else None for name in frame if frame[name].isna().any()}
    return frame.assign(**{name: pd.array([row.get(name) for row in rows], kind) for name, kind in gaps.items()})
