"""A power analysis of one run or of a pair of runs, as rows for tables, plots and DataFrames."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np

from clues_eval.errors import InputError
from clues_eval.runner.results import Group, Results
from clues_eval.stats.paired import require_same_data, shared_splits
from clues_eval.stats.power import Components, Design, PowerCurve, ScoresBySplit, estimate_components, plans


class Pilot(NamedTuple):
    """What the runs tell about one task and shot count."""

    group: Group
    metric: str
    design: Design
    items_per_context: float
    components: Components

    def items(self, design: Design) -> int:
        """Return the number of test items in a design, whose contexts have as many as the runs' had."""
        return round(design.contexts * self.items_per_context)


@dataclass(frozen=True)
class PowerStudy:
    """The question that is asked, and the variance components that answer it."""

    runs: Sequence[Results]
    difference: float
    power: float
    alpha: float
    pilots: Sequence[Pilot]

    @property
    def paired(self) -> bool:
        return len(self.runs) > 1

    def curve(self, components: Components, design: Design) -> PowerCurve:
        return PowerCurve(components, design, self.alpha)

    def design_rows(self) -> list[dict[str, Any]]:
        """For each task and shot count: the runs' own design, and the smallest changes that reach the power."""
        rows = []
        for pilot in self.pilots:
            components = pilot.components
            for change, design, enough in plans(components, pilot.design, self.difference, self.power, self.alpha):
                curve, pessimistic = (self.curve(one, design) for one in (components, components.pessimistic()))
                sizes = {"splits": design.splits, "seeds": design.seeds, "items": pilot.items(design)}
                found = {
                    "power": curve.power(self.difference),
                    "power_low": pessimistic.power(self.difference) if design.splits > 1 else None,
                    "detectable": curve.detectable(self.power),
                }
                rows.append(_key(pilot) | {"change": change, "enough": enough} | sizes | found)
        return rows

    def component_rows(self) -> list[dict[str, Any]]:
        """For each task and shot count: the standard deviation of each effect, or None where it cannot be known."""
        rows = []
        for pilot in self.pilots:
            splits, seeds = pilot.design.splits > 1, pilot.design.seeds > 1
            known = {"split": splits, "split_upper": splits, "seed": seeds, "item": True}
            known |= {"split_item": splits, "seed_item": seeds}
            variances = {name: getattr(pilot.components, name) for name in known}
            rows.append(_key(pilot) | {f"{n}_std": math.sqrt(v) if known[n] else None for n, v in variances.items()})
        return rows


def study_power(runs: Sequence[Results], difference: float, power: float, alpha: float) -> PowerStudy:
    """Estimate the variance components of the difference between two runs, or between one run and its like."""
    if not 0 < difference <= 100:
        raise InputError(f"difference: expected points of the score, above 0 and at most 100, not {difference}")
    if not 0.5 <= power < 1:
        raise InputError(f"power: expected a chance from 0.5 to below 1, such as 0.8, not {power}")
    if not 0 < alpha < 0.5:
        raise InputError(f"alpha: expected a chance above 0 and below 0.5, such as 0.05, not {alpha}")
    require_same_data(runs)
    groups = [group for group in runs[0].groups if shared_splits(runs[0], runs[-1], group)]
    if not groups:
        cause = "have no task, shots and split in common" if len(runs) > 1 else "has no finished cell"
        raise InputError(f"{' and '.join(run.name for run in runs)} {cause}")
    return PowerStudy(runs, difference, power, alpha, [_pilot(runs, group) for group in groups])


def _key(pilot: Pilot) -> dict[str, Any]:
    return pilot.group._asdict() | {"metric": pilot.metric}


def _pilot(runs: Sequence[Results], group: Group) -> Pilot:
    meta, splits = runs[0].tasks[group.task], shared_splits(runs[0], runs[-1], group)
    cells = [[result for result in run.groups[group] if result.cell.split in splits] for run in runs]
    terms: list[ScoresBySplit] = [
        {split: sign * np.array([r.scores for r in some if r.cell.split == split]) for split in splits}
        for sign, some in zip((1, -1), cells, strict=False)
    ]
    if len(runs) > 1 and [r.cell for r in cells[0]] == [r.cell for r in cells[1]]:
        terms = [{split: terms[0][split] + terms[1][split] for split in splits}]
    components = estimate_components(terms, meta.clusters)
    if len(runs) == 1:  # the other method is taken to be as noisy, and independent
        components = Components(*(2 * variance for variance in astuple(components)))
    contexts, seeds = len(set(meta.clusters)), max(len(table) for term in terms for table in term.values())
    return Pilot(group, meta.scored_in, Design(len(splits), seeds, contexts), len(meta.ids) / contexts, components)
