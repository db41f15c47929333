"""F1 and MCC over a whole test set, as one jackknife pseudo-value for each item.

These metrics are not means over items. An item's pseudo-value says how much the metric changes when the item is left
out. The values are centred so that their mean is exactly the metric, and their spread estimates its sampling error.
The intervals and paired tests that are made for item scores therefore serve these metrics too.

Each leave-one-out score is computed from the totals, so the cost is linear in the number of items.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Jackknife(NamedTuple):
    """A metric's pseudo-values, on a scale of 1."""

    values: Floats
    bias: float
    """How far the metric tends to lie above its value on an infinite test set. Small classes pull macro-F1 down."""


def f1_pseudo_values(num_items: int, items: Integers, classes: Integers, hits: Integers, sizes: Integers) -> Jackknife:
    """Macro-F1 over the classes that are predicted or in the gold. With a single class this is micro-F1.

    The four arrays have an entry for each pair of an item and a class, and may leave out pairs of size 0.

    Args:
        num_items: The size of the test set.
        items: The item's index.
        classes: The class's index.
        hits: How many of the item's predictions of that class are right.
        sizes: How many it predicts of that class, plus how many its gold has.
    """
    class_hits, class_sizes = np.bincount(classes, hits), np.bincount(classes, sizes)
    f1, present = _ratio(2 * class_hits, class_sizes), np.count_nonzero(class_sizes)
    remaining = class_sizes[classes] - sizes
    changes = np.bincount(items, _ratio(2 * (class_hits[classes] - hits), remaining) - f1[classes], num_items)
    vanished = np.bincount(items, (remaining == 0) & (sizes > 0), num_items)
    return _pseudo_values(float(f1.sum() / (present or 1)), _ratio(f1.sum() + changes, present - vanished))


def mcc_pseudo_values(predicted: Integers, gold: Integers) -> Jackknife:
    """The Matthews correlation of two arrays of class indices. It is 0 if either holds only one class."""
    num_classes = int(max(predicted.max(), gold.max())) + 1
    p, g = (np.bincount(classes, minlength=num_classes).astype(float) for classes in (predicted, gold))
    right, n = (predicted == gold).astype(float), len(gold)

    def mcc(n: int, correct: Floats, pg: Floats, pp: Floats, gg: Floats) -> Floats:
        return _ratio(correct * n - pg, np.sqrt((n**2 - pp) * (n**2 - gg)))

    pg, pp, gg = p @ g, p @ p, g @ g
    without = mcc(
        n - 1, right.sum() - right, pg - g[predicted] - p[gold] + right, pp - 2 * p[predicted] + 1, gg - 2 * g[gold] + 1
    )
    return _pseudo_values(float(mcc(n, right.sum(), pg, pp, gg)), without)


def _pseudo_values(score: float, leave_one_out: Floats) -> Jackknife:
    others, mean = len(leave_one_out) - 1, float(leave_one_out.mean())
    return Jackknife(score + others * (mean - leave_one_out), others * (mean - score))


def _ratio(numerator: Floats | Integers, denominator: Floats | Integers) -> Floats:
    """0 where the denominator is 0, as in scikit-learn."""
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0.0)
