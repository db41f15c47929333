"""Comparing methods on the same splits and the same test items."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clues_eval.data.task import AVERAGE
from clues_eval.errors import InputError, listing
from clues_eval.runner.results import Group, Results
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
    return _tested(a, b, {group: [group] for group in groups})


def compare_averages(a: Results, b: Results) -> list[dict[str, Any]]:
    """The mean over the tasks that both have, at each shot count where they have them all."""
    tasks = [task for task in a.tasks if task in b.tasks]
    counts = sorted({group.shots for group in a.groups})
    parts = {Group(AVERAGE, shots): [Group(task, shots) for task in tasks] for shots in counts}
    whole = {mean: groups for mean, groups in parts.items() if all(shared_splits(a, b, group) for group in groups)}
    return [row | {"tasks": tasks} for row in _tested(a, b, whole)] if len(tasks) > 1 else []


def _tested(a: Results, b: Results, parts: Mapping[Group, Sequence[Group]]) -> list[dict[str, Any]]:
    """A row for each figure, which is the mean of its parts."""
    differences = [average([difference(a, b, part) for part in some]) for some in parts.values()]
    rows = []
    for group, found, p in zip(parts, differences, holm([found.p for found in differences]), strict=True):
        low, high = found.interval(-100.0, 100.0)
        shared = {part: len(shared_splits(a, b, part)) for part in parts[group]}
        rows.append(
            {
                **group._asdict(),
                "difference": found.mean,
                "low": low,
                "high": high,
                "p": p,
                "p_uncorrected": found.p,
                "verdict": "cannot tell" if p >= ALPHA else "better" if found.mean > 0 else "worse",
                "splits": min(shared.values()),
                "partial": any(count < a.tasks[part.task].splits.get(part.shots, 0) for part, count in shared.items()),
            }
        )
    return rows


def tied_with(best: Results, others: Sequence[Results], groups: Sequence[Group]) -> list[bool]:
    """Which of the others cannot be told from the best, on the mean over these groups."""
    tests = [average([difference(best, other, group) for group in groups]).p for other in others]
    return [p >= ALPHA for p in holm(tests)]
