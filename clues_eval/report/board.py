"""Systems side by side with humans and the floor: what reports and leaderboards both show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

from clues_eval.data.task import AVERAGE
from clues_eval.report.table import BLANK, Table, Value
from clues_eval.runner.results import Group, Results
from clues_eval.stats.paired import tied_with
from clues_eval.stats.summary import Score, aggregates, summarise

ALL_SHOTS = 10**9
"""Stands for a whole training set, and sorts after any shot count."""

_MARKS = {
    "≈": "best measured score, or cannot be told from it (paired test, Holm's correction); bold if above the floor.",
    "†": "does not beat the floor, going by the mean alone.",
    "‡": "used fewer shots than stated, as no more fitted the model's window.",
    "§": "a mean over fewer splits than the suite has; it never ranks.",
}


@dataclass(frozen=True)
class System:
    name: str
    source: Literal["published", "measured", "human"]
    scores: Mapping[Group, Score]
    ranked: bool = True
    results: Results | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def measured(cls, results: Results, tasks: Sequence[str], **more: Any) -> "System":
        scores = summarise(results)
        scores |= aggregates(scores, tasks) if len(tasks) > 1 else {}
        return cls(results.name, "measured", scores, results=results, **more)


@dataclass(frozen=True)
class Board:
    systems: Sequence[System]
    floors: Mapping[str, float]
    """By task; its keys are the tasks, in order."""
    humans: Mapping[Group, float]
    only: Sequence[str] | None = None
    """The tasks to show, if not all."""

    @cached_property
    def tasks(self) -> list[str]:
        """With the aggregate first, if any system has one."""
        aggregated = any(group.task == AVERAGE for system in self.systems for group in system.scores)
        tasks = [*([AVERAGE] if aggregated and AVERAGE not in self.floors else []), *self.floors]
        return [task for task in tasks if not self.only or task in self.only]

    def parts(self, task: str) -> list[str]:
        return [task] if task in self.floors else list(self.floors)

    def floor(self, task: str) -> float:
        return fmean(self.floors[part] for part in self.parts(task))

    def human(self, task: str, shots: int) -> float | None:
        groups = [Group(part, shots) for part in self.parts(task)]
        return fmean(self.humans[group] for group in groups) if all(g in self.humans for g in groups) else None

    def gap(self, group: Group, score: Score) -> float | None:
        human = self.human(group.task, group.shots)
        return None if human is None else score.mean - human

    def beats_floor(self, group: Group, score: Score) -> bool:
        # At the precision of the published figures, or their 51.3 would differ from a floor of 51.33.
        return round(score.mean, 1) > round(self.floor(group.task), 1)

    @cached_property
    def ties(self) -> set[tuple[str, Group]]:
        """Each system that is best in a group, or not shown to be worse, where it has a rival."""
        rivals: dict[Group, list[tuple[float, Results]]] = {}
        for system in self.systems:
            for group, score in system.scores.items():
                if system.ranked and system.results and not score.partial:
                    rivals.setdefault(group, []).append((score.mean, system.results))
        ties = set()
        for group, entrants in rivals.items():
            best, *others = (results for _, results in sorted(entrants, key=lambda entrant: -entrant[0]))
            tied = tied_with(best, others, [group._replace(task=part) for part in self.parts(group.task)])
            ties |= {(other.name, group) for other, is_tied in zip(others, tied, strict=True) if is_tied}
            ties |= {(best.name, group)} if others else set()
        return ties

    def value(self, system: System, group: Group, with_interval: bool = True, with_deviation: bool = True) -> Value:
        score = system.scores.get(group)
        if score is None:
            return BLANK
        tied, above = (system.name, group) in self.ties, self.beats_floor(group, score)
        applies = (tied, not above, score.short_of(group.shots), score.partial)
        marks = "".join(mark for mark, shown in zip(_MARKS, applies, strict=True) if shown)
        spread = "" if score.std is None or not with_deviation else f" ± {score.std:.1f}"
        detail = interval_text(*score.interval) if with_interval else ""
        return Value(
            f"{score.mean:.1f}{spread} {marks}".strip(),
            score.mean,
            detail,
            strong=tied and above,
        )

    def record(self, system: System, group: Group) -> dict[str, Any]:
        score = system.scores[group]
        low, high = score.interval
        return {
            **group._asdict(),
            "shots": "all" if group.shots == ALL_SHOTS else group.shots,
            "mean": score.mean,
            "std": score.std,
            "low": low,
            "high": high,
            "floor": self.floor(group.task),
            "human": self.human(group.task, group.shots),
            "gap_to_human": self.gap(group, score),
            "beats_floor": self.beats_floor(group, score),
            "tied_with_best": (system.name, group) in self.ties if system.results else None,
            "partial": score.partial,
            "shots_used": score.shots_used,
            "seconds": score.seconds,
        }


def interval_text(low: float | None, high: float | None) -> str:
    return "" if low is None else f"[{low:.1f}, {high:.1f}]"


def legend(table: Table) -> list[str]:
    """The meaning of each mark that the table's scores carry."""
    scores = "".join(value.text for row in table.rows for value in row.values if value.number is not None)
    return [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in scores]
