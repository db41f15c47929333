"""An entry: one JSON file with a run's predictions, item scores and declarations."""

from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clues_eval.errors import InputError, explain
from clues_eval.protocol import Prediction
from clues_eval.runner.cell import Cell
from clues_eval.runner.results import CellResult, Results, TaskSheet
from clues_eval.stats.summary import summarise
from clues_eval.utils.files import as_json, digest, read_stored

FORMAT = 1
ChosenOn = Literal["nothing", "literature", "training-split", "outside-data", "test-set"]
StoredAnswer = tuple[str, ...] | Literal["unparsed", "refused", "truncated"]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Declarations(_Stored):
    """What only the submitter can know."""

    code: str
    writeup: str
    chosen_on: list[ChosenOn] = Field(min_length=1)
    outside_labeled: bool
    outside_unlabeled: bool
    contaminated: str | None = None
    notes: str = ""


class _Figure(_Stored):
    task: str
    shots: int
    mean: float
    std: float | None


class StoredCell(_Stored):
    task: str
    shots: int
    split: int
    seed: int
    s1: float
    facts: dict[str, Any]
    predictions_hash: str
    predictions: list[Annotated[int, Field(ge=0)]]
    """For each test item, an index into the task's `answers`."""
    scores: list[int | float]

    @property
    def cell(self) -> Cell:
        return Cell(self.task, self.shots, self.split, self.seed)


class Entry(_Stored):
    format: int = FORMAT
    name: str
    declared: Declarations
    method: dict[str, Any]
    environment: dict[str, Any]
    summary: list[_Figure]
    tasks: dict[str, dict[str, Any]]
    answers: dict[str, list[StoredAnswer]]
    """Each distinct answer once, which keeps an entry small."""
    cells: list[StoredCell]

    @cached_property
    def results(self) -> Results:
        sheets = {task: TaskSheet.from_json(stored) for task, stored in self.tasks.items()}
        cells = []
        for stored in self.cells:
            sheet = sheets[stored.task]
            if not len(stored.scores) == len(stored.predictions) == len(sheet.ids) == len(sheet.clusters):
                raise ValueError(f"{stored.cell} does not have one prediction and one score for each item")
            answers = [self.answers[stored.task][index] for index in stored.predictions]
            cells.append(CellResult(stored.cell, stored.scores, answers, stored.facts))
        return Results(self.name, "clues", self.method, sheets, cells)

    def dump(self) -> str:
        return as_json(self.model_dump())


def entry_of(results: Results, declared: Declarations) -> Entry:
    answers: dict[str, dict[Any, int]] = {task: {} for task in results.tasks}
    cells = []
    for result in (result for group in results.groups.values() for result in group):
        known, cell = answers[result.cell.task], result.cell
        scores = [int(score) if score % 1 == 0 else round(score, 8) for score in result.scores]
        cells.append(
            StoredCell(
                task=cell.task,
                shots=cell.shots,
                split=cell.split,
                seed=cell.seed,
                s1=round(fmean(scores), 4),
                facts={name: value for name, value in result.facts.items() if name != "environment"},
                predictions_hash=digest(result.answers),
                predictions=[known.setdefault(answer, len(known)) for answer in result.answers],
                scores=scores,
            )
        )
    return Entry(
        name=results.name,
        declared=declared,
        method=dict(results.method),
        environment=results.cells[-1].facts["environment"],
        summary=figures(results),
        tasks={task: sheet.to_json() for task, sheet in results.tasks.items()},
        answers={task: list(known) for task, known in answers.items()},
        cells=cells,
    )


def figures(results: Results) -> list[_Figure]:
    return [
        _Figure(task=group.task, shots=group.shots, mean=round(score.mean, 4), std=score.std and round(score.std, 4))
        for group, score in summarise(results).items()
    ]


def predictions_of(result: CellResult) -> list[Prediction]:
    return [Prediction(status=a) if isinstance(a, str) else Prediction(a) for a in result.answers]  # type: ignore[arg-type]


def read_entry(path: Path) -> Entry:
    try:
        entry = Entry.model_validate(read_stored(path, "a leaderboard entry", FORMAT))
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, error['loc']))}: {error['msg']}") from None
    try:
        results = entry.results
        # Tables read these, so they must be there.
        _ = results.label, results.parameters, [(r.seconds, r.facts["shots_used"] + 0) for r in results.cells]
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: the entry is damaged ({explain(error)})") from None
    return entry
