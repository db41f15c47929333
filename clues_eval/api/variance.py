"""Variance studies as DataFrames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

from clues_eval.api.analysis import RunLike, as_frame, open_runs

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


def variance(*runs: RunLike | Sequence[RunLike]) -> Variance:
    """Where the noise in each score comes from, as the frames `components`, `splits`, `flips` and `templates`."""
    from clues_eval.stats.variance import variance_rows

    found = variance_rows(open_runs(runs))
    return Variance(**{name: as_frame(rows, _COLUMNS.get(name)) for name, rows in found.items()})
