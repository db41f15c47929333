"""Precision, recall, F and confusion by class, from each item's predicted and gold set. scikit-learn computes them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clues_eval.protocol import Answer

Pair = tuple[Answer, Answer]
"""The predicted labels and the gold ones. A failure predicts none."""


class ClassCounts(NamedTuple):
    """How often a class was rightly predicted, predicted at all, and in the gold."""

    right: int
    predicted: int
    support: int


def label_counts(pairs: Iterable[Pair], labels: Sequence[str]) -> dict[str, ClassCounts]:
    """Count each label's predictions and gold occurrences."""
    right, predicted, support = Counter[str](), Counter[str](), Counter[str]()
    for (found, gold), count in Counter(pairs).items():
        for counter, some in ((right, found & gold), (predicted, found), (support, gold)):
            counter.update(dict.fromkeys(some, count))
    return {label: ClassCounts(right[label], predicted[label], support[label]) for label in labels}


def class_measures(counts: dict[str, ClassCounts], beta: float) -> dict[str, Any]:
    """Precision, recall and F from 0 to 100: for each of the `classes`, and as `macro` and `micro` averages.

    The averages leave out a class that is neither in the gold nor predicted.
    """
    from sklearn.metrics import precision_recall_fscore_support

    # Each class gives three weighted samples: its hits, its misses and its false alarms. -1 stands for "no class".
    samples = [(-1, -1, 1)]
    for index, (right, predicted, support) in enumerate(counts.values()):
        samples += [(index, index, right), (index, -1, support - right), (-1, index, predicted - right)]
    gold, found, weights = zip(*samples, strict=True)

    def measure(labels: Sequence[int], average: str | None) -> Any:
        options = {"beta": beta, "average": average, "sample_weight": weights, "zero_division": 0}
        return precision_recall_fscore_support(gold, found, labels=labels, **options)[:3]

    def named(values: Iterable[float]) -> dict[str, float]:
        return {name: 100 * float(value) for name, value in zip(("precision", "recall", "f"), values, strict=True)}

    every = list(range(len(counts)))
    present = [index for index, one in enumerate(counts.values()) if any(one)] or every
    by_class = zip(counts.items(), zip(*measure(every, None), strict=True), strict=True)
    classes = [{"name": name, **one._asdict(), **named(values)} for (name, one), values in by_class]
    return {"classes": classes, **{average: named(measure(present, average)) for average in ("macro", "micro")}}


def confusion(pairs: Iterable[Pair], labels: Sequence[str]) -> list[list[int]]:
    """The confusion matrix, gold by predicted. The last row and column are for anything but exactly one label."""
    from sklearn.metrics import confusion_matrix

    counts, index = Counter(pairs), {frozenset([label]): number for number, label in enumerate(labels)}
    found, gold = ([index.get(pair[side], len(labels)) for pair in counts] for side in (0, 1))
    matrix = confusion_matrix(gold, found, labels=range(len(labels) + 1), sample_weight=list(counts.values()))
    return list(matrix.tolist())


def mean_absolute_error(matrix: Sequence[Sequence[int]]) -> float | None:
    """The mean distance between ordered labels. No answer counts as the furthest one, so that failing never helps."""
    last = len(matrix) - 2
    steps = [
        (count, abs(gold - found) if found <= last else max(gold, last - gold))
        for gold, row in enumerate(matrix[:-1])
        for found, count in enumerate(row)
    ]
    total = sum(count for count, _ in steps)
    return sum(count * step for count, step in steps) / total if total else None


def precision_recall(scores: Sequence[float], gold: Sequence[bool]) -> tuple[list[tuple[float, float]], float]:
    """Recall and precision at each threshold from the highest down, and the average precision; all from 0 to 100."""
    from sklearn.metrics import average_precision_score, precision_recall_curve

    precision, recall, _ = precision_recall_curve(gold, scores)
    curve = zip((100 * recall[-2::-1]).tolist(), (100 * precision[-2::-1]).tolist(), strict=True)
    return list(curve), 100 * float(average_precision_score(gold, scores))
