"""Item scores by cell: all that statistics and tables need, whether from a run or from an entry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from clues_eval.data.floor import Floor
from clues_eval.data.task import DEFAULT_TEMPLATE, Task, clusters
from clues_eval.runner.cell import Cell


class Group(NamedTuple):
    task: str
    shots: int
    template: str = DEFAULT_TEMPLATE


@dataclass(frozen=True)
class TaskSheet:
    """What there is to know about a task without its text."""

    data_hash: str
    ids: Sequence[str]
    clusters: Sequence[int]
    floor: Floor
    human: Mapping[int, float]
    splits: Mapping[int, int]
    """How many splits the suite has, by shots."""
    overlap: Mapping[int, float]
    """The share of their shots that two splits have in common on average, by shots."""

    @classmethod
    def of(cls, task: Task) -> "TaskSheet":
        splits = {shots: len(task.splits(shots)) for shots in (0, *task.shots)}
        overlap = {shots: round(task.overlap(shots), 4) for shots in task.shots}
        ids = [item.id for item in task.test]
        return cls(task.data_hash, ids, clusters(task.test), task.floor, task.human, splits, overlap)

    def to_json(self) -> dict[str, Any]:
        return {
            "data": self.data_hash,
            "floor": self.floor._asdict(),
            "human": {str(shots): mean for shots, mean in self.human.items()},
            "splits": {str(shots): count for shots, count in self.splits.items()},
            "overlap": {str(shots): share for shots, share in self.overlap.items()},
            "ids": list(self.ids),
            "clusters": list(self.clusters),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "TaskSheet":
        human = {int(shots): float(mean) for shots, mean in stored["human"].items()}
        splits = {int(shots): int(count) for shots, count in stored["splits"].items()}
        overlap = {int(shots): float(share) for shots, share in stored["overlap"].items()}
        return cls(stored["data"], stored["ids"], stored["clusters"], Floor(**stored["floor"]), human, splits, overlap)


@dataclass(frozen=True)
class CellResult:
    cell: Cell
    scores: Sequence[float]
    """S1 of each test item, 0 to 100."""
    answers: Sequence[tuple[str, ...] | str]
    """For each test item its sorted spans, or the status of a failure."""
    facts: Mapping[str, Any]

    @property
    def s1(self) -> float:
        return fmean(self.scores)

    @property
    def seconds(self) -> float:
        return float(self.facts["fit_seconds"] + self.facts["predict_seconds"])

    @property
    def failures(self) -> int:
        return sum(isinstance(answer, str) for answer in self.answers)


@dataclass(frozen=True)
class Results:
    name: str
    suite: str
    method: Mapping[str, Any]
    """Its name, settings, code hashes and model."""
    tasks: Mapping[str, TaskSheet]
    cells: Sequence[CellResult]

    @cached_property
    def groups(self) -> dict[Group, list[CellResult]]:
        """The cells that are averaged into one figure, in table order."""
        order = list(self.tasks)
        groups: dict[Group, list[CellResult]] = {}
        for result in sorted(self.cells, key=lambda result: (order.index(result.cell.task), result.cell)):
            cell = result.cell
            groups.setdefault(Group(cell.task, cell.shots, cell.template), []).append(result)
        return groups

    @property
    def seeds(self) -> int:
        return len({result.cell.seed for result in self.cells})

    @property
    def parameters(self) -> int | None:
        """The model's size, where the method reports it."""
        return max((r.facts["parameters"] for r in self.cells if r.facts.get("parameters")), default=None)

    @property
    def label(self) -> str:
        model = self.method["identity"].get("model")
        return f"{self.method['name']} ({model})" if model else str(self.method["name"])
