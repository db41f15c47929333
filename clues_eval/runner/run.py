"""A stored run, scored afresh from its predictions and its own copy of the test sets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clues_eval.data.baselines import human_baseline
from clues_eval.data.items import Item, parse_items
from clues_eval.data.predictions import item_scores, read_predictions, score_predictions
from clues_eval.data.scoring import as_metric, equals_s1, floor_in, scores_in, why_inapplicable
from clues_eval.errors import InputError, explain, listing
from clues_eval.methods.saving import task_from_json
from clues_eval.metrics import MetricName
from clues_eval.protocol import Prediction, TaskInfo
from clues_eval.runner.cell import Cell
from clues_eval.runner.results import CellResult, Results, TaskSheet
from clues_eval.runner.store import RunFolder, cell_key
from clues_eval.utils.files import decode, digest, read_bytes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Run(Results):
    """Public: `name`, `path`, `complete`, `missing` and `to_frame()`."""

    path: Path
    missing: Sequence[Cell]
    """Cells that were asked for and have no score."""
    items: Mapping[str, Sequence[Item]]
    rows: Sequence[Mapping[str, Any]]
    """One for each finished cell, with its scores and provenance."""
    infos: Mapping[str, TaskInfo]
    predictions: Mapping[Cell, Sequence[Prediction]]

    @property
    def complete(self) -> bool:
        return not self.missing

    def in_metric(self, metric: str | None = None) -> "Run":
        """Score the stored predictions in a metric, or by default in each task's own.

        The cells' scores, the floors and the human baselines are then all in that metric; a human baseline that is
        not known in it is dropped. Tasks that the metric cannot score are left out. If that is all of them, it raises
        `InputError`.
        """
        wanted = {task: as_metric(metric) if metric else sheet.metric for task, sheet in self.tasks.items()}
        reasons = {task: why for task in wanted if (why := why_inapplicable(wanted[task], self.infos[task]))}
        if reasons and len(reasons) == len(wanted):
            raise InputError(f"{listing(set(reasons.values()))}, and {self.name} has none: only {listing(reasons)}")
        changed = {task for task in wanted if task not in reasons and wanted[task] != self.tasks[task].scored_in}
        if not changed and not reasons:
            return self
        # A task with no finished cell has no test set here, and so no floor in another metric.
        kept = [task for task in wanted if task not in reasons and (task in self.items or task not in changed)]
        return replace(
            self,
            tasks={task: self._sheet_in(task, wanted[task]) if task in changed else self.tasks[task] for task in kept},
            cells=[self._cell_in(r, wanted[r.cell.task]) for r in self.cells if r.cell.task in kept],
        )

    def _sheet_in(self, task: str, metric: MetricName) -> TaskSheet:
        sheet, info = self.tasks[task], self.infos[task]
        human = sheet.human if equals_s1(metric, info) and equals_s1(sheet.scored_in, info) else {}
        return replace(sheet, scored_in=metric, floor=floor_in(metric, info, self.items[task]), human=human)

    def _cell_in(self, result: CellResult, metric: MetricName) -> CellResult:
        if metric == self.tasks[result.cell.task].scored_in:
            return result
        return replace(result, scores=scores_in(metric, self.items[result.cell.task], self.predictions[result.cell]))

    def to_frame(self, items: bool = False) -> "pd.DataFrame":
        """One row for each finished cell; or with `items`, for each of its test items, with that item's `id`."""
        import pandas as pd

        if items:
            ids = {task: sheet.ids for task, sheet in self.tasks.items()}
            rows = [(*r.cell, *scored) for r in self.cells for scored in zip(ids[r.cell.task], r.scores, strict=True)]
            frame = pd.DataFrame(rows, columns=[*Cell._fields, "id", "s1"]).astype({"s1": float})
        else:
            frame = pd.DataFrame(list(self.rows), columns=None if self.rows else [*Cell._fields, "s1"])
        return frame.assign(run=self.name)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.label}, {len(self.cells)} cells, {len(self.missing)} missing>"


def load_run(path: str | os.PathLike[str]) -> Run:
    """Open a run's folder. It needs neither the model nor the suite."""
    folder = RunFolder(Path(path))
    manifest = folder.manifest()
    try:
        return _load(folder, manifest)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder.manifest_path}: the run is damaged ({explain(error)})") from None


def _load(folder: RunFolder, manifest: Mapping[str, Any]) -> Run:
    results, rows, missing, predicted = [], [], [], {}
    items: dict[str, Sequence[Item]] = {}
    for cell in (Cell(*cell) for cell in manifest["plan"]):
        record = folder.record(cell, cell_key(manifest, cell))
        if record is None:
            missing.append(cell)
            continue
        if cell.task not in items:
            items[cell.task] = _test_set(folder.test_path(cell.task), manifest["tasks"][cell.task]["test"])
        test, path = items[cell.task], folder.cell_path(cell, ".jsonl")
        predictions = predicted[cell] = read_predictions(path, test)
        facts = record["facts"] | {"environment": record["environment"]}
        results.append(CellResult(cell, item_scores(test, predictions), answers_of(predictions), facts))
        rows.append(row_of(cell, record["facts"], score_predictions(test, predictions), str(path)))
    tasks = {name: _sheet(name, stored, manifest["suite"]) for name, stored in manifest["tasks"].items()}
    name = folder.path.resolve().name
    infos = {task: task_from_json(stored["info"]) for task, stored in manifest["tasks"].items()}
    return Run(
        name, manifest["suite"], manifest["method"], tasks, results, folder.path, missing, items, rows, infos, predicted
    )


def row_of(cell: Cell, facts: Mapping[str, Any], scores: Mapping[str, Any], file: str | None) -> dict[str, Any]:
    leading = {**cell._asdict(), "s1": scores["s1"]}
    return {**leading, **facts, **leading, **scores, "predictions": file}


def answers_of(predictions: Sequence[Prediction]) -> list[tuple[str, ...] | str]:
    return [tuple(sorted(p.answer)) if p.status == "ok" else p.status for p in predictions]


def _test_set(path: Path, expected: str) -> Sequence[Item]:
    content = read_bytes(path)
    if digest(content) != expected:
        raise InputError(f"{path}: changed since it was written; repeat the run's command to restore it")
    return parse_items(decode(content, path), path)


def _sheet(task: str, stored: Mapping[str, Any], suite: str) -> TaskSheet:
    """With any human baseline that was measured after the run."""
    sheet = TaskSheet.from_json(stored)
    return replace(sheet, human={**sheet.human, **human_baseline(suite, task, sheet.data_hash)})
