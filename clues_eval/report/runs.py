"""`report`: one or more runs beside the floor and the human baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from clues_eval.data.suite import STARTER
from clues_eval.data.task import DEFAULT_TEMPLATE, HEAVY_OVERLAP
from clues_eval.errors import listing
from clues_eval.report.board import Board, System, interval_text, legend
from clues_eval.report.table import BLANK, Document, Row, Table, Value, number, table_of, text
from clues_eval.runner.evaluate import incomplete_message
from clues_eval.runner.results import Group, Results
from clues_eval.runner.run import Run
from clues_eval.stats.paired import require_same_data

_COUNTED = {
    "unparsed": "replies could not be read, and score 0",
    "refused": "replies were refusals, and score 0",
    "truncated": "replies were cut off, and score 0",
    "items_cut": "test items did not fit the window, and were cut or read in parts",
    "answers_not_in_context": "training answers are not in their context",
}


def distinct(runs: Sequence[Run]) -> list[Run]:
    """Each run once, named by its path where folder names collide."""
    runs = list({run.path.resolve(): run for run in runs}.values())
    names = [run.name for run in runs]
    return [replace(run, name=str(run.path)) if names.count(run.name) > 1 else run for run in runs]


def board_of(runs: Sequence[Run]) -> Board:
    require_same_data(runs)
    sheets = {task: sheet for run in runs for task, sheet in run.tasks.items()}
    humans = {Group(task, shots): mean for task, sheet in sheets.items() for shots, mean in sheet.human.items()}
    systems = [System.measured(run, list(sheets)) for run in runs]
    return Board(systems, {task: sheet.floor.score for task, sheet in sheets.items()}, humans)


def run_report(runs: Sequence[Run], board: Board) -> Document:
    records = {
        (run.name, group): {"run": run.name, **board.record(system, group), **_totals(run, group)}
        for run, system in zip(runs, board.systems, strict=True)
        for group in system.scores
    }
    warnings = [warning for run in runs for warning in _warnings(run, named=len(runs) > 1)]
    data = {
        "format": 1,
        "complete": all(run.complete for run in runs),
        "runs": [_provenance(run) for run in runs],
        "summary": [record for (_, group), record in records.items() if group.task in board.floors],
        "aggregate": [record for (_, group), record in records.items() if group.task not in board.floors],
        "cells": [{"run": run.name, **row} for run in runs for row in run.rows],
        "warnings": warnings,
    }
    title = f"{runs[0].name}: {runs[0].label}" if len(runs) == 1 else f"{len(runs)} runs"
    tables = [_score_table(title, board, warnings), *_secondary(data["summary"], len(runs) > 1)]  # type: ignore[arg-type]
    lead = "S1 from 0 to 100, beside the floor that needs no model and the human baseline."
    return Document(title, tables, data, list(records.values()), lead)


def _provenance(run: Run) -> dict[str, Any]:
    return {
        "name": run.name,
        "path": str(run.path),
        "suite": run.suite,
        "method": run.method,
        "data": {task: sheet.data_hash for task, sheet in run.tasks.items()},
        "environment": run.cells[-1].facts.get("environment") if run.cells else None,
        "missing": [cell._asdict() for cell in run.missing],
    }


def _rows(run: Run, group: Group) -> list[Any]:
    return [row for row in run.rows if (row["task"], row["shots"], row["template"]) == group]


def _trainable(results: Results | None, group: Group) -> int | None:
    """The most parameters that a cell trained, where the method says."""
    counts = [result.facts.get("trainable_parameters") for result in (results.groups.get(group, []) if results else [])]
    return max((count for count in counts if isinstance(count, int)), default=None)


def _totals(run: Run, group: Group) -> dict[str, Any]:
    if not (rows := _rows(run, group)):
        return {}
    splits = sorted({row["split"] for row in rows})

    def mean(name: str) -> float:
        by_split = [[row[name] for row in rows if row["split"] == split] for split in splits]
        return float(sum(sum(some) / len(some) for some in by_split) / len(splits))

    counts: dict[str, Any] = {name: sum(row.get(name, 0) for row in rows) for name in _COUNTED}
    counts["trainable_parameters"] = _trainable(run, group)
    return {"splits": len(splits), "s1_strict": mean("s1_strict"), "s1_normalized": mean("s1_normalized"), **counts}


def group_values(task: str, shots: int, template: str) -> dict[str, Value]:
    """The columns that say which figure a row is."""
    named = task if template == DEFAULT_TEMPLATE else f"{task} ({template})"
    return {"Task": text(named), "Shots": number(shots, "d")}


def _score_table(title: str, board: Board, warnings: Sequence[str]) -> Table:
    order = [*board.floors, *board.tasks]
    groups = {group for system in board.systems for group in system.scores}
    rows, tasks = [], []
    for group in sorted(groups, key=lambda g: (order.index(g.task), g.shots, g.template != DEFAULT_TEMPLATE, g)):
        for system in (system for system in board.systems if group in system.scores):
            score = system.scores[group]
            tasks.append(group.task)
            rows.append(
                {
                    **group_values(*group),
                    "Run": text(system.name) if len(board.systems) > 1 else BLANK,
                    "S1": board.value(system, group, with_interval=False),
                    "95% interval": Value(interval_text(*score.interval), score.interval[0]),
                    "Floor": number(board.floor(group.task)),
                    "Human": number(board.human(group.task, group.shots)),
                    "Gap": number(board.gap(group, score), "+.1f"),
                    "Shots used": number(score.shots_used, "d") if score.short_of(group.shots) else BLANK,
                    "Trainable": number(_trainable(system.results, group), ",d"),
                }
            )
    table = table_of(title, rows)
    deviations = [score.std for system in board.systems for score in system.scores.values()]
    notes, averaged = [], bool(set(tasks) - set(board.floors))
    if averaged:
        notes.append(f"The average is over {len(board.floors)} tasks: {listing(board.floors)}.")
    if set(deviations) - {None}:
        notes.append("± is the standard deviation over splits (n - 1). The interval counts both splits and test items.")
        notes += ["For the average, ± is the official one: the root of the tasks' summed variances."] * averaged
    if None in deviations:
        notes.append("With one split there is no ±, and the interval counts test items only.")
    if "Human" not in table.columns:
        notes.append("No human baseline is stored for these tasks and shots.")
    tagged = [Row(row.values, task=task) for row, task in zip(table.rows, tasks, strict=True)]
    return replace(table, rows=tagged, notes=[*notes, *legend(table), *warnings])


def _secondary(records: Sequence[dict[str, Any]], named: bool) -> list[Table]:
    rows = [
        {
            **group_values(record["task"], record["shots"], record["template"]),
            "Run": text(record["run"]) if named else BLANK,
            "S1": number(record["mean"]),
            "Strict": number(record["s1_strict"]),
            "Normalised": number(record["s1_normalized"]),
        }
        for record in records
        if len({round(record[name], 1) for name in ("mean", "s1_strict", "s1_normalized")}) > 1
    ]
    note = "Strict reads an item's alternatives as one set. Normalised ignores case, punctuation and articles."
    return [table_of("Other readings of S1, where they differ", rows, [note])] if rows else []


def _warnings(run: Run, named: bool) -> Iterator[str]:
    prefix = f"{run.name}: " if named else ""
    if not run.complete:
        yield incomplete_message(run)
    if run.suite == STARTER:
        yield f"{prefix}The starter suite is model-written and model-labelled: for trying things out, not ranking."
    for name, meaning in _COUNTED.items():
        counts = {task: sum(row.get(name, 0) for row in run.rows if row["task"] == task) for task in run.tasks}
        if where := ", ".join(f"{task} {count}" for task, count in counts.items() if count):
            yield f"{prefix}{sum(counts.values())} {meaning} (summed over cells: {where})."
    if hosted := [row for row in run.rows if "served_model" in row]:
        read, written = (sum(row.get(name, 0) for row in hosted) for name in ("prompt_tokens", "completion_tokens"))
        cost = f", costing {sum(row['cost'] for row in hosted):,.4f}" if all("cost" in row for row in hosted) else ""
        yield f"{prefix}The server counted {read:,} prompt tokens and {written:,} reply tokens{cost}."
    yield from (prefix + warning for warning in overlap_warnings(run))


def overlap_warnings(run: Run) -> Iterator[str]:
    shares = {group: run.tasks[group.task].overlap.get(group.shots, 0.0) for group in run.groups}
    heavy = {group: share for group, share in shares.items() if share >= HEAVY_OVERLAP}
    if heavy := {group: share for group, share in heavy.items() if len({r.cell.split for r in run.groups[group]}) > 1}:
        tasks = ", ".join(dict.fromkeys(group.task for group in heavy))
        yield (
            f"The splits of {tasks} overlap heavily from {min(group.shots for group in heavy)} shots on (up to "
            f"{max(heavy.values()):.0%} of examples shared), so ± and the interval understate the noise."
        )
