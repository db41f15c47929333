"""Comparing methods on the same splits and the same test items."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clues_eval.errors import InputError, listing
from clues_eval.runs.results import Group, Results
from clues_eval.stats.interval import ALPHA, Estimate, average, estimate, holm
from clues_eval.stats.summary import split_table


def require_same_data(runs: Sequence[Results]) -> None:
    seen: dict[str, Results] = {}
    for run in runs:
        for task, sheet in run.tasks.items():
            first = seen.setdefault(task, run)
            if first.tasks[task].data_hash != sheet.data_hash:
                raise InputError(
                    f"{first.name} and {run.name} were run on different data for the task {task!r} "
                    "(the hashes differ), so their scores cannot be set side by side"
                )


def shared_splits(a: Results, b: Results, group: Group) -> list[int]:
    first, second = ({result.cell.split for result in run.groups.get(group, [])} for run in (a, b))
    return sorted(first & second)


def difference(a: Results, b: Results, group: Group) -> Estimate:
    """A minus B, item by item, over the splits that both have."""
    first, second = split_table(a.groups[group]), split_table(b.groups[group])
    rows = [first[split] - second[split] for split in shared_splits(a, b, group)]
    return estimate(np.stack(rows), a.tasks[group.task].clusters)


def compare_rows(a: Results, b: Results) -> list[dict[str, Any]]:
    require_same_data([a, b])
    groups = [group for group in a.groups if shared_splits(a, b, group)]
    if not groups:
        raise InputError(
            f"{a.name} ({listing(a.tasks)}) and {b.name} ({listing(b.tasks)}) have no task, shots and split "
            "in common: they were run on different data"
        )
    differences = [difference(a, b, group) for group in groups]
    rows = []
    for group, found, p in zip(groups, differences, holm([found.p for found in differences]), strict=True):
        low, high = found.interval(-100.0, 100.0)
        splits = len(shared_splits(a, b, group))
        rows.append(
            {
                **group._asdict(),
                "difference": found.mean,
                "low": low,
                "high": high,
                "p": p,
                "p_uncorrected": found.p,
                "verdict": "cannot tell" if p >= ALPHA else "better" if found.mean > 0 else "worse",
                "splits": splits,
                "partial": splits < a.tasks[group.task].splits[group.shots],
            }
        )
    return rows


def tied_with(best: Results, others: Sequence[Results], groups: Sequence[Group]) -> list[bool]:
    """Which of the others cannot be told from the best, on the mean over these groups."""
    tests = [average([difference(best, other, group) for group in groups]).p for other in others]
    return [p >= ALPHA for p in holm(tests)]
