"""Where the noise in a score comes from."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev, variance
from typing import Any

import numpy as np
from scipy.special import fdtrc

from clues_eval.runner.results import CellResult, Group, Results
from clues_eval.stats.interval import ALPHA, Estimate, mean_squares
from clues_eval.stats.summary import Score, split_table, summarise

Row = dict[str, Any]
_POWER = 0.8


def variance_rows(runs: Sequence[Results]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {"components": [], "splits": [], "flips": [], "templates": []}
    for run in runs:
        for group, score in summarise(run).items():
            key = {"run": run.name, **group._asdict()}
            found["components"].append(key | {"parameters": run.parameters} | _components(run, group, score))
            found["splits"] += [key | {"split": split, "s1": s1} for split, s1 in score.by_split.items()]
            found["flips"] += [key | row for row in flipped_items(run, group)]
        found["templates"] += _template_rows(run)
    return found


def _components(run: Results, group: Group, score: Score) -> Row:
    cells = run.groups[group]
    squares = mean_squares(np.stack(list(split_table(cells).values())), run.tasks[group.task].clusters)
    # How a split does on each item is luck of the training set, so the residual counts with the splits.
    training = max(squares.split, min(squares.residual, squares.item))
    items = max(squares.item - squares.residual, 0.0)
    by_split = [[result.s1 for result in cells if result.cell.split == split] for split in score.by_split]
    seed_variance = _pooled_variance(by_split)
    # Each split's mean still holds the noise of the seeds that were averaged in it.
    seeds = (seed_variance or 0.0) * fmean(1 / len(some) for some in by_split) / len(by_split)
    splits = max(training - seeds, 0.0)
    total = splits + seeds + items or math.inf
    low, high = score.interval
    assert score.estimate is not None
    return {
        "mean": score.mean,
        "std": score.std,
        "low": low,
        "high": high,
        "splits": len(by_split),
        "seeds": max(map(len, by_split)),
        "split_share": 100 * splits / total if len(by_split) > 1 else None,
        "seed_share": None if seed_variance is None else 100 * seeds / total,
        "item_share": 100 * items / total,
        "seed_std": None if seed_variance is None else math.sqrt(seed_variance),
        "detectable": _detectable(score.estimate),
        "flipped_items": sum(1 for _ in flipped_items(run, group)),
        "items": len(cells[0].scores),
        "split_p": _split_p(by_split, seed_variance),
    }


def _pooled_variance(samples: Sequence[Sequence[float]]) -> float | None:
    repeated = [sample for sample in samples if len(sample) > 1]
    if not repeated:
        return None
    return fmean([variance(sample) for sample in repeated], [len(sample) - 1 for sample in repeated])


def _split_p(by_split: Sequence[Sequence[float]], seed_variance: float | None) -> float | None:
    """A one-way analysis of variance: do the splits differ by more than their seeds do?"""
    if not seed_variance or len(by_split) < 2:
        return None
    cells = [s1 for some in by_split for s1 in some]
    between = sum(len(some) * (fmean(some) - fmean(cells)) ** 2 for some in by_split) / (len(by_split) - 1)
    return float(fdtrc(len(by_split) - 1, len(cells) - len(by_split), between / seed_variance))


def _detectable(found: Estimate) -> float:
    """The gap to an equally noisy, independent method that this design finds four times in five."""
    return min(100.0, (found.quantile(1 - ALPHA / 2) + found.quantile(_POWER)) * math.sqrt(2 * found.variance))


def flipped_items(run: Results, group: Group) -> Iterator[Row]:
    """Items whose answer differs between splits, each split at its lowest seed; the least settled first."""
    first_seed: dict[int, CellResult] = {}
    for result in run.groups[group]:
        first_seed.setdefault(result.cell.split, result)
    rows: list[Row] = []
    for index, name in enumerate(run.tasks[group.task].ids):
        answers = {split: result.answers[index] for split, result in first_seed.items()}
        if (distinct := len(set(answers.values()))) > 1:
            scores = [result.scores[index] for result in first_seed.values()]
            listed = {split: answer if isinstance(answer, str) else list(answer) for split, answer in answers.items()}
            spread = float(np.std(scores, ddof=1))
            rows.append({"id": name, "distinct": distinct, "s1": fmean(scores), "std": spread, "answers": listed})
    yield from sorted(rows, key=lambda row: -round(row["std"], 6))


def _template_rows(run: Results) -> Iterator[Row]:
    """Each template's mean over the splits and seeds that all templates have."""
    for task, shots in dict.fromkeys(group[:2] for group in run.groups):
        scores = {
            group.template: {(result.cell.split, result.cell.seed): result.s1 for result in cells}
            for group, cells in run.groups.items()
            if group[:2] == (task, shots)
        }
        shared = sorted(set.intersection(*(set(some) for some in scores.values())))
        if len(scores) > 1 and shared:
            means = {template: fmean(some[cell] for cell in shared) for template, some in scores.items()}
            spread = {
                "template_std": stdev(means.values()),
                "template_range": max(means.values()) - min(means.values()),
            }
            for template, mean in means.items():
                yield {"run": run.name, "task": task, "shots": shots, "template": template, "mean": mean, **spread}
