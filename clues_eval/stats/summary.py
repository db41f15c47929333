"""One figure for each task and shot count, and their aggregate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

import numpy as np

from clues_eval.data.task import AVERAGE, DEFAULT_TEMPLATE
from clues_eval.runner.results import CellResult, Group, Results
from clues_eval.stats.interval import Estimate, Scores, average, estimate


@dataclass(frozen=True)
class Score:
    """A published score has only its mean and, usually, its deviation."""

    mean: float
    std: float | None = None
    """Over splits, with n - 1. For the aggregate it is the official one: the root of the summed variances."""
    estimate: Estimate | None = None
    by_split: Mapping[int, float] = field(default_factory=dict)
    partial: bool = False
    """Whether it is a mean over fewer splits than the suite has."""
    shots_used: int | None = None
    seconds: float | None = None
    """For one cell; for the aggregate, one cell of each task."""

    def short_of(self, shots: int) -> bool:
        return self.shots_used is not None and self.shots_used < shots

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return self.estimate.interval() if self.estimate else (None, None)


def split_table(cells: Sequence[CellResult]) -> dict[int, Scores]:
    """Item scores by split, with seeds averaged first."""
    splits = sorted({result.cell.split for result in cells})
    return {split: np.mean([r.scores for r in cells if r.cell.split == split], axis=0) for split in splits}


def summarise(results: Results) -> dict[Group, Score]:
    scores = {}
    for group, cells in results.groups.items():
        sheet, table = results.tasks[group.task], split_table(cells)
        by_split = {split: float(row.mean()) for split, row in table.items()}
        found = estimate(np.stack(list(table.values())), sheet.clusters)
        scores[group] = Score(
            found.mean,
            stdev(by_split.values()) if len(table) > 1 else None,
            found,
            by_split,
            len(table) < sheet.splits.get(group.shots, 0),
            min(result.facts["shots_used"] for result in cells),
            fmean(result.seconds for result in cells),
        )
    return scores


def aggregates(scores: Mapping[Group, Score], tasks: Sequence[str]) -> dict[Group, Score]:
    """The plain mean over `tasks`, at each shot count that has them all."""
    found = {}
    for shots in sorted({group.shots for group in scores}):
        if all(Group(task, shots) in scores for task in tasks):
            found[Group(AVERAGE, shots, DEFAULT_TEMPLATE)] = _aggregate([scores[Group(task, shots)] for task in tasks])
    return found


def _aggregate(parts: Sequence[Score]) -> Score:
    deviations = [part.std for part in parts if part.std is not None]
    std = math.hypot(*deviations) if len(deviations) == len(parts) else None
    estimates = [part.estimate for part in parts if part.estimate]
    if len(estimates) < len(parts):
        return Score(fmean(part.mean for part in parts), std)
    combined = average(estimates)
    shared = [split for split in parts[0].by_split if all(split in part.by_split for part in parts)]
    return Score(
        combined.mean,
        std,
        combined,
        {split: fmean(part.by_split[split] for part in parts) for split in shared},
        any(part.partial for part in parts),
        min(part.shots_used or 0 for part in parts),
        sum(part.seconds or 0 for part in parts),
    )
