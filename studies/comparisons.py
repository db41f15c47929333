"""The paired tests behind the tables of docs/findings.md."""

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


class EntryScores(NamedTuple):
    """An entry's scores on one task at one number of shots. `results` is None if there is no such entry."""

    results: Results | None
    task: str
    shots: int = 30

    @property
    def scores(self) -> np.ndarray | None:
        """The scores with a row for each split and a column for each item, or None if they were not run."""
        cells = self.results and self.results.groups.get(Group(self.task, self.shots))
        return np.stack(list(split_table(cells).values())) if cells else None


class PairedTest(NamedTuple):
    """The result of comparing two sets of scores."""

    shown: Mapping[str, Value]
    """The figures for the table, by column."""
    above: bool
    """Whether the first is the larger."""
    p: float


def _difference(found: Estimate) -> PairedTest:
    shown = Value(f"{found.mean:+.1f}", found.mean, interval_text(*found.interval(-100, 100)))
    return PairedTest({"Difference": shown}, found.mean > 0, found.p)


def compare_means(side: EntryScores, other: EntryScores | float) -> PairedTest | None:
    """Test a difference of means, paired by item and split. A published mean is taken as exact."""
    ours, theirs = side.scores, other.scores if isinstance(other, EntryScores) else other
    if side.results is None or ours is None or theirs is None:
        return None
    return _difference(estimate(ours - theirs, side.results.tasks[side.task].clusters))


class DeviationRatio(NamedTuple):
    """A ratio of standard deviations, with its 95% interval and the p-value against 1."""

    value: float
    low: float
    high: float
    p: float


def deviation_ratio(a: np.ndarray, b: np.ndarray) -> DeviationRatio:
    """Compare the standard deviations of paired samples, by the test of Pitman and Morgan (1939)."""
    ratio, df = float(a.var() / b.var()), len(a) - 2
    unexplained = 1 - float(np.corrcoef(a, b)[0, 1]) ** 2
    statistic = (ratio - 1) * math.sqrt(df / (4 * ratio * unexplained))
    k = 1 + 2 * unexplained * student.ppf(1 - ALPHA / 2, df) ** 2 / df
    factor = k + math.sqrt(k**2 - 1)
    low, high = math.sqrt(ratio / factor), math.sqrt(ratio * factor)
    return DeviationRatio(math.sqrt(ratio), low, high, float(2 * student.sf(abs(statistic), df)))


def compare_deviations(side: EntryScores, other: EntryScores) -> PairedTest | None:
    """Test whether two entries differ in how much their scores vary over the splits."""
    ours, theirs = side.scores, other.scores
    if ours is None or theirs is None:
        return None
    a, b = ours.mean(axis=1), theirs.mean(axis=1)
    ratio = deviation_ratio(a, b)
    shown = {
        "Deviations": text(f"{a.std(ddof=1):.1f} against {b.std(ddof=1):.1f}"),
        "Ratio": Value(f"{ratio.value:.2f}", ratio.value, f"[{ratio.low:.2f}, {ratio.high:.2f}]"),
    }
    return PairedTest(shown, ratio.value > 1, ratio.p)


def verdict_table(rows: Sequence[tuple[Mapping[str, object], PairedTest | None]], above: str, below: str) -> Table:
    """Tabulate tests, each after the columns that say what it compares. Holm's correction covers the whole table."""
    corrected = iter(holm([test.p for _, test in rows if test]))
    figures = next((test.shown for _, test in rows if test), {})
    shown = []
    for named, test in rows:
        row = {column: text(value) for column, value in named.items()}
        if test is None:
            shown.append(row | dict.fromkeys([*figures, "p"], text("")) | {"Verdict": text("not tested")})
            continue
        p = next(corrected)
        verdict = Value(above if test.above else below, strong=True) if p < ALPHA else text("cannot tell")
        shown.append(
            row | {**test.shown, "p": number(p, ".3f") if p >= 0.001 else Value("< 0.001", p), "Verdict": verdict}
        )
    return table_of("", shown)
