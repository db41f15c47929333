"""The usual measures of a classifier, from each item's predicted and gold set."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from clues_eval.protocol import Answer

Pair = tuple[Answer, Answer]
"""What was predicted, and the gold. A failure predicts nothing."""


class Tally(NamedTuple):
    right: int
    predicted: int
    support: int

    def measures(self, beta: float) -> dict[str, float]:
        """From 0 to 100; 0 where there is nothing to divide by."""
        return {
            "precision": 100 * self.right / (self.predicted or 1),
            "recall": 100 * self.right / (self.support or 1),
            "f": 100 * (1 + beta**2) * self.right / (beta**2 * self.support + self.predicted or 1),
        }


def tally_of(pairs: Iterable[Pair]) -> Tally:
    sizes = [(len(predicted & gold), len(predicted), len(gold)) for predicted, gold in pairs]
    return Tally(*map(sum, zip((0, 0, 0), *sizes, strict=True)))


def by_label(pairs: Sequence[Pair], labels: Sequence[str]) -> dict[str, Tally]:
    right, predicted, gold = (
        Counter(label for some in sets for label in some)
        for sets in ([p & g for p, g in pairs], [p for p, _ in pairs], [g for _, g in pairs])
    )
    return {label: Tally(right[label], predicted[label], gold[label]) for label in labels}


def averages(tallies: Mapping[str, Tally], beta: float) -> dict[str, dict[str, float]]:
    """The macro average leaves out a class that is neither in the gold nor predicted, as scikit-learn does."""
    each = [tally.measures(beta) for tally in tallies.values() if tally.predicted or tally.support]
    micro = Tally(*map(sum, zip(*tallies.values(), strict=True))).measures(beta)
    return {"macro": {name: fmean([one[name] for one in each] or [0]) for name in micro}, "micro": micro}


def confusion(pairs: Sequence[Pair], labels: Sequence[str]) -> list[list[int]]:
    """Gold by predicted. The last row and column are for anything but exactly one label."""
    place = {frozenset([label]): index for index, label in enumerate(labels)}
    counts = Counter((place.get(gold, len(labels)), place.get(found, len(labels))) for found, gold in pairs)
    return [[counts[row, column] for column in range(len(labels) + 1)] for row in range(len(labels) + 1)]


def mean_absolute_error(matrix: Sequence[Sequence[int]]) -> float | None:
    """In steps between labels. No answer counts as the furthest one, so that failing never helps."""
    last = len(matrix) - 2
    steps = [
        (count, abs(gold - found) if found <= last else max(gold, last - gold))
        for gold, row in enumerate(matrix[:-1])
        for found, count in enumerate(row)
    ]
    total = sum(count for count, _ in steps)
    return sum(count * step for count, step in steps) / total if total else None


def precision_recall(scored: Iterable[tuple[float, bool]]) -> list[tuple[float, float]]:
    """Recall and precision from 0 to 100 at each threshold, from the highest down; none without a positive."""
    ordered = sorted(scored, reverse=True)
    positives, right, seen, curve = sum(gold for _, gold in ordered), 0, 0, []
    for _, tied in groupby(ordered if positives else (), key=lambda pair: pair[0]):
        golds = [gold for _, gold in tied]
        right, seen = right + sum(golds), seen + len(golds)
        curve.append((100 * right / positives, 100 * right / seen))
    return curve


def average_precision(curve: Sequence[tuple[float, float]]) -> float:
    before = [0.0, *(recall for recall, _ in curve)]
    return (
        sum((recall - earlier) * precision for (recall, precision), earlier in zip(curve, before, strict=False)) / 100
    )
