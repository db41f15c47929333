"""The uncertainty of a mean over splits and test items, both of which are samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Scores = NDArray[np.float64]
ALPHA = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    """A mean with its sampling variance, from which a t interval and a t test follow."""

    mean: float
    variance: float
    """Of the mean. Infinite where there is a single observation."""
    df: float
    """The degrees of freedom of the variance."""
    bias: float = 0.0
    """The mean's estimated bias, which moves the interval but not the mean."""

    def interval(self, lowest: float = 0.0, highest: float = 100.0) -> tuple[float, float]:
        """The 95% interval, clipped to the scale. It always holds the mean."""
        margin = self.quantile(1 - ALPHA / 2) * math.sqrt(self.variance)
        below, above = max(margin + self.bias, 0.0), max(margin - self.bias, 0.0)
        return max(lowest, self.mean - below), min(highest, self.mean + above)

    def quantile(self, level: float) -> float:
        """A quantile of the t distribution with this estimate's degrees of freedom."""
        return float(stdtrit(self.df, level))

    @property
    def p(self) -> float:
        """The two-sided p-value against a true mean of zero."""
        if abs(self.mean) < _ROUNDING:
            return 1.0
        if self.variance == 0:
            return 0.0
        return float(2 * stdtr(self.df, -abs(self.mean) / math.sqrt(self.variance)))


@dataclass(frozen=True)
class MeanSquares:
    """The mean squares of a two-way analysis of variance, divided by the table's size to be on the mean's scale."""

    split: float
    item: float
    residual: float
    splits: int
    clusters: int


def mean_squares(scores: Scores, clusters: Sequence[int]) -> MeanSquares:
    """Analyse a table of splits × items. Items with one cluster number count as one observation."""
    _, members = np.unique(clusters, return_inverse=True)
    (splits, items), count = scores.shape, int(members.max()) + 1
    split_means = scores.mean(axis=1)
    # A cluster counts by its summed deviations, so that a large one weighs as it does in the mean.
    deviations = np.stack([np.bincount(members, row) for row in scores - split_means[:, None]]) * count / items
    item_effects = deviations.mean(axis=0)

    def square(values: Scores, df: int, observations: int) -> float:
        summed = float(np.square(values).sum())
        return summed / df / observations if df and summed > _ROUNDING else 0.0

    return MeanSquares(
        square(split_means - split_means.mean(), splits - 1, splits),
        square(item_effects, count - 1, count),
        square(deviations - item_effects, (splits - 1) * (count - 1), splits * count),
        splits,
        count,
    )


def estimate(scores: Scores, clusters: Sequence[int], bias: float = 0.0) -> Estimate:
    """Estimate the mean of a table of splits × items, with both as random effects. With one row, only items count."""
    return replace(estimate_from(float(scores.mean()), mean_squares(scores, clusters)), bias=bias)


def estimate_from(mean: float, squares: MeanSquares) -> Estimate:
    """The estimate that these mean squares give, for a design that was run or for one that is being planned."""
    splits, items = squares.splits - 1, squares.clusters - 1
    if not splits and not items:
        return Estimate(mean, math.inf, 1)
    variance = max(squares.split + squares.item - squares.residual, squares.split, squares.item)
    parts = [(squares.split, splits), (squares.item, items), (squares.residual, splits * items)]
    return Estimate(mean, variance, max(_satterthwaite(variance, parts), splits, 1))


def average(estimates: Sequence[Estimate]) -> Estimate:
    """The plain mean of independent estimates, such as those of different tasks."""
    summed, count = total(estimates), len(estimates)
    return Estimate(summed.mean / count, summed.variance / count**2, summed.df, summed.bias / count)


def total(estimates: Sequence[Estimate]) -> Estimate:
    """The sum of independent estimates."""
    parts = [(part.variance, part.df) for part in estimates]
    variance = sum(part for part, _ in parts)
    df = _satterthwaite(variance, parts) if math.isfinite(variance) else 1
    return Estimate(sum(part.mean for part in estimates), variance, max(df, 1), sum(part.bias for part in estimates))


def _satterthwaite(variance: float, parts: Sequence[tuple[float, float]]) -> float:
    spread = sum(part**2 / df for part, df in parts if df)
    return variance**2 / spread if spread else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction, which keeps the chance of any false finding among the tests at the nominal level."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted
