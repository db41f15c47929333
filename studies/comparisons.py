"""The paired tests behind a finding, and their table."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from clues_eval.report.board import interval_text
from clues_eval.report.table import Table, Value, number, table_of, text
from clues_eval.runner.results import Group, Results
from clues_eval.stats.interval import ALPHA, Estimate, estimate, holm
from clues_eval.stats.summary import split_table


class Side(NamedTuple):
    """One figure of an entry. It may not have been run."""

    results: Results | None
    task: str
    shots: int = 30

    @property
    def scores(self) -> np.ndarray | None:
        """Splits by items."""
        cells = self.results and self.results.groups.get(Group(self.task, self.shots))
        return np.stack(list(split_table(cells).values())) if cells else None


class Outcome(NamedTuple):
    shown: Mapping[str, Value]
    above: bool
    p: float


def _outcome(found: Estimate) -> Outcome:
    shown = Value(f"{found.mean:+.1f}", found.mean, interval_text(*found.interval(-100, 100)))
    return Outcome({"Difference": shown}, found.mean > 0, found.p)


def gain(side: Side, other: Side | float) -> Outcome | None:
    """Item by item and split by split; or against a published mean, which is taken as exact."""
    ours, theirs = side.scores, other.scores if isinstance(other, Side) else other
    if side.results is None or ours is None or theirs is None:
        return None
    return _outcome(estimate(ours - theirs, side.results.tasks[side.task].clusters))


class Ratio(NamedTuple):
    value: float
    low: float
    high: float
    p: float


def deviation_ratio(a: np.ndarray, b: np.ndarray) -> Ratio:
    """Of paired samples, with the test and interval of Pitman and Morgan (1939)."""
    ratio, freedom = float(a.var() / b.var()), len(a) - 2
    unexplained = 1 - float(np.corrcoef(a, b)[0, 1]) ** 2
    statistic = (ratio - 1) * math.sqrt(freedom / (4 * ratio * unexplained))
    k = 1 + 2 * unexplained * student.ppf(1 - ALPHA / 2, freedom) ** 2 / freedom
    factor = k + math.sqrt(k**2 - 1)
    low, high = math.sqrt(ratio / factor), math.sqrt(ratio * factor)
    return Ratio(math.sqrt(ratio), low, high, float(2 * student.sf(abs(statistic), freedom)))


def wider(side: Side, other: Side) -> Outcome | None:
    """Whether the first varies more over the splits."""
    ours, theirs = side.scores, other.scores
    if ours is None or theirs is None:
        return None
    a, b = ours.mean(axis=1), theirs.mean(axis=1)
    ratio = deviation_ratio(a, b)
    shown = {
        "Deviations": text(f"{a.std(ddof=1):.1f} against {b.std(ddof=1):.1f}"),
        "Ratio": Value(f"{ratio.value:.2f}", ratio.value, f"[{ratio.low:.2f}, {ratio.high:.2f}]"),
    }
    return Outcome(shown, ratio.value > 1, ratio.p)


def tested(rows: Sequence[tuple[Mapping[str, object], Outcome | None]], above: str, below: str) -> Table:
    """Each row says what is compared. Holm's correction runs over the table."""
    corrected = iter(holm([outcome.p for _, outcome in rows if outcome]))
    figures = next((outcome.shown for _, outcome in rows if outcome), {})
    shown = []
    for named, outcome in rows:
        row = {column: text(value) for column, value in named.items()}
        if outcome is None:
            shown.append(row | dict.fromkeys([*figures, "p"], text("")) | {"Verdict": text("not tested")})
            continue
        p = next(corrected)
        verdict = Value(above if outcome.above else below, strong=True) if p < ALPHA else text("cannot tell")
        shown.append(
            row | {**outcome.shown, "p": number(p, ".3f") if p >= 0.001 else Value("< 0.001", p), "Verdict": verdict}
        )
    return table_of("", shown)
