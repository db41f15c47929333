"""How often each 95% interval holds the true mean, in simulated evaluations of CLUES size.

An item is answered rightly with probability Phi(ability + split + context + interaction), all normal,
so the true mean is known in closed form. The paired rows simulate two methods that share the splits'
and contexts' effects in part, and check the interval of their difference.
"""

import argparse
import json
from itertools import product

import numpy as np
from scipy.special import ndtr, stdtrit

from clues_eval.stats.interval import estimate

SPLITS = 5
DESIGNS = {"210 items": (210, 1), "200 x 3 items": (200, 3)}
SPLIT_SPREADS = (0.0, 0.05, 0.15, 0.4)
CONTEXT_SPREADS = (0.5, 1.0, 2.0)
ABILITIES = (0.6, 0.3)


def simulate(random, contexts, size, split_spread, context_spread, paired):
    """One table of scores (or of two methods' differences), its clusters, and its true mean."""
    shared = random.normal(size=(SPLITS, 1)), random.normal(size=contexts)
    tables, truths = [], []
    for ability in ABILITIES[: 1 + paired]:
        split, context = ((part + random.normal(size=part.shape)) / np.sqrt(2) for part in shared)
        noise = random.normal(size=(SPLITS, contexts * size))
        latent = ability + split_spread * split + context_spread * context.repeat(size) + noise
        tables.append(100.0 * (latent > 0))
        truths.append(100 * ndtr(ability / np.sqrt(1 + split_spread**2 + context_spread**2)))
    clusters = np.arange(contexts).repeat(size)
    return (tables[0] - tables[1], clusters, truths[0] - truths[1]) if paired else (tables[0], clusters, truths[0])


def t_interval(values):
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() - margin, values.mean() + margin


def coverage(trials, seed, *scenario):
    random = np.random.default_rng(seed)
    hits = dict.fromkeys(("ours", "splits_only", "items_only", "bootstrap"), 0)
    for _ in range(trials):
        scores, clusters, truth = simulate(random, *scenario)
        by_split = scores.mean(axis=1)
        intervals = {
            "ours": estimate(scores, clusters).interval(-100, 100),
            "splits_only": t_interval(by_split),
            "items_only": t_interval(scores.mean(axis=0)),
            "bootstrap": np.percentile(random.choice(by_split, (400, SPLITS)).mean(axis=1), [2.5, 97.5]),
        }
        for name, (low, high) in intervals.items():
            hits[name] += bool(low <= truth <= high)
    return {name: 100 * count / trials for name, count in hits.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    rows = []
    for seed, (paired, design, split, context) in enumerate(
        product((False, True), DESIGNS, SPLIT_SPREADS, CONTEXT_SPREADS)
    ):
        found = coverage(options.trials, seed, *DESIGNS[design], split, context, paired)
        rows.append({"paired": paired, "design": design, "split": split, "context": context, **found})
        if not options.json:
            figures = "  ".join(f"{name} {value:5.1f}" for name, value in found.items())
            print(f"{'paired' if paired else 'mean':6}  {design:13}  split {split:<4}  context {context}  {figures}")
    if options.json:
        print(json.dumps({"trials": options.trials, "rows": rows}))


if __name__ == "__main__":
    main()
