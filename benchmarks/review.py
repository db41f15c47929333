"""Whether labelling the rows that `predict --review` picks beats labelling random ones.

Each draw fits on 30 random rows, adds 30 of 600 others with their true labels, and is scored on 400 more.
"""

import numpy as np
from practice import practice, predictions
from scipy import stats

from clues_eval import fit

EXAMPLES, ADDED, UNLABELLED, TESTED = 30, 30, 600, 400


def measure(task, method, seed):
    """Return the accuracy after adding random rows, and after adding the picked ones."""
    rows = task.draw(seed)
    train, pool, test = rows[:EXAMPLES], rows[EXAMPLES:-TESTED], rows[-TESTED:]
    columns = [name for name in rows[0] if name != "label"]
    by_text = {tuple(row[name].strip() for name in columns): row for row in pool}
    review = fit(train, task.kind, method).rows_to_review(
        [dict(zip(columns, key, strict=True)) for key in by_text], ADDED
    )
    picked = [by_text[tuple(texts)] for texts in review[columns].to_numpy()]
    refits = (fit(train + added, task.kind, method, calibration_folds=0) for added in (pool[:ADDED], picked))
    return [100 * np.mean(predictions(fitted, test)[0]) for fitted in refits]


def line(scores):
    gains = np.diff(scores)[:, 0]
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    return "random {:.1f}  review {:.1f}  gain {:+.1f} ± {:.1f}".format(*np.mean(scores, axis=0), gains.mean(), margin)


if __name__ == "__main__":
    draws, cases = practice(__doc__, EXAMPLES + UNLABELLED + TESTED, ("trec", "ag_news", "sst2", "sst5", "sick"))
    results = {}
    for task, method in cases:
        scores = [measure(task, method, seed) for seed in range(draws)]
        results.setdefault(method.name, []).extend(scores)
        print(f"{method.name:13}{task.name:12}", line(scores), flush=True)
    for name, scores in results.items():
        print(f"{name:13}{'all':12}", line(scores))
