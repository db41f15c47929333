"""The expected calibration error of `predict`'s confidence at 30 examples, before and after calibration.

Each draw fits on 30 random rows and predicts 400 others, or what --rows leaves.
The error has ten bins of equal width, is taken for each draw, and is then averaged. `floor` is the error that those
rows would show if the confidence were exactly right.
"""

import numpy as np
from practice import practice, predictions

from clues_eval import fit

EXAMPLES, TESTED, BINS = 30, 400, 10


def calibration_error(right, confidence):
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - np.asarray(right))).sum() / len(confidence)


def measure(kind, method, train, test):
    """Return the share that is right, the error before and after calibration, and its floor."""
    _, raw = predictions(fit(train, kind, method, calibration_folds=0, label="label"), test)
    right, confidence = predictions(fit(train, kind, method, label="label"), test)
    simulated = np.random.default_rng(0).random((20, len(test))) < confidence
    floor = np.mean([calibration_error(outcomes, confidence) for outcomes in simulated])
    before = np.nan if raw is None else calibration_error(right, raw)  # entities have only a calibrated confidence
    return np.mean(right), before, calibration_error(right, confidence), floor


if __name__ == "__main__":
    draws, cases = practice(__doc__, EXAMPLES + TESTED)
    print(f"{'':26}right  before after  floor")
    results = {}
    for task, method in cases:
        drawn = map(task.draw, range(draws))
        means = np.mean([measure(task.kind, method, rows[:EXAMPLES], rows[EXAMPLES:]) for rows in drawn], axis=0)
        results.setdefault(method.name, []).append(means)
        print(f"{method.name:13}{task.name:12}", "  ".join(f"{mean:.3f}" for mean in means), flush=True)
    for name, rows in results.items():
        print(f"{name:13}{'mean':12}", "  ".join(f"{mean:.3f}" for mean in np.mean(rows, axis=0)))
