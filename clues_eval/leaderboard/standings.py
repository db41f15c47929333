"""The leaderboard's tables. They build from entries alone, without the official data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clues_eval.data.baselines import published_human
from clues_eval.data.official import manifest
from clues_eval.data.task import AVERAGE
from clues_eval.errors import unknown
from clues_eval.leaderboard.entry import Entry
from clues_eval.leaderboard.published import published_systems
from clues_eval.leaderboard.rules import RANKED_BY, SHOTS, is_web_address, why_unranked
from clues_eval.report.board import ALL_SHOTS, Board, System, legend
from clues_eval.report.side_by_side import FLOOR, HUMANS
from clues_eval.report.table import BLANK, Document, Row, Table, Value, number, table_of, text
from clues_eval.runner.results import Group
from clues_eval.stats.summary import Score

_LEAD = (
    "S1 from 0 to 100, as mean ± standard deviation over five splits, ranked at 30 shots. Measured rows add a 95% "
    "interval that counts both splits and test items. Published and human rows are as Mukherjee et al. (2021) and "
    "the official leaderboard give them: they have no item scores, and so no intervals or ties. "
    "The floor is the best answer that ignores the context."
)


def board_of(entries: Sequence[Entry], only: Sequence[str] | None = None) -> Board:
    floors = {task: pinned["floor"]["score"] for task, pinned in manifest()["tasks"].items()}
    humans = {Group(task, shots): mean for task in floors for shots, mean in published_human(task).items()}
    for task in set(only or ()) - {AVERAGE, *floors}:
        raise unknown("task", task, [AVERAGE, *floors])
    systems = published_systems()
    for entry in entries:
        results = entry.results
        reason = why_unranked(results, entry.declared)
        details = {"method": results.label, **entry.declared.model_dump(), "why_unranked": reason}
        systems.append(System.measured(results, list(floors), ranked=reason is None, details=details))
    return Board(systems, floors, humans, only)


def standings(board: Board) -> Document:
    tables = [table for task in board.tasks for table in _task_tables(board, task)]
    if not board.only and (measured := [system for system in board.systems if system.results]):
        tables.append(_entry_table(measured))
    entries: list[dict[str, Any]] = [
        {
            "name": system.name,
            "source": system.source,
            "ranked": system.ranked,
            **system.details,
            "scores": [board.record(system, group) for group in system.scores if group.task in board.tasks],
        }
        for system in [*board.systems, *_baselines(board)]
    ]
    shared = ("name", "source", "ranked", "outside_labeled", "outside_unlabeled")
    records = [{key: entry.get(key) for key in shared} | score for entry in entries for score in entry["scores"]]
    return Document("CLUES leaderboard", tables, {"format": 1, "entries": entries}, records, _LEAD)


def _baselines(board: Board) -> list[System]:
    groups = [Group(task, shots) for task in board.tasks for shots in SHOTS]
    humans = {group: Score(mean) for group in groups if (mean := board.human(group.task, group.shots)) is not None}
    floors = {group: Score(board.floor(group.task)) for group in groups}
    return [System(HUMANS, "human", humans, ranked=False), System(FLOOR, "measured", floors, ranked=False)]


def _task_tables(board: Board, task: str) -> list[Table]:
    headline = Group(task, RANKED_BY)
    present = [system for system in board.systems if headline in system.scores]
    present.sort(key=lambda system: (-round(system.scores[headline].mean, 6), system.name))
    title = "Average of the six tasks" if task == AVERAGE else task
    tables = [_table(board, task, title, [system for system in present if system.ranked])]
    if apart := [system for system in present if not system.ranked]:
        tables.append(_table(board, task, f"{title}: not ranked", apart))
    return tables


def _table(board: Board, task: str, title: str, systems: Sequence[System]) -> Table:
    headline, baselines = Group(task, RANKED_BY), _baselines(board)
    shots = sorted({*SHOTS, *(g.shots for system in systems for g in system.scores if g.task == task)})
    means = [round(system.scores[headline].mean, 1) for system in systems]
    # Humans and the floor stand where their scores put them.
    ordered = sorted([*systems, *baselines], key=lambda system: -round(system.scores[headline].mean, 1))
    rows, roles = [], []
    for system in ordered:
        baseline, score = any(system is other for other in baselines), system.scores[headline]
        row = {
            "#": number(means.index(round(score.mean, 1)) + 1, "d") if system.ranked else BLANK,
            "System": text(system.name),
            "Source": text(system.source),
        }
        for count in shots:
            group = Group(task, count)
            plain = number(system.scores[group].mean) if group in system.scores else BLANK
            row["All data" if count == ALL_SHOTS else f"{count} shots"] = (
                plain if baseline else board.value(system, group)
            )
        row["Gap to human"] = BLANK if system.source == "human" else number(board.gap(headline, score), "+.1f")
        rows.append(row | {"Outside data": text(_outside(system))})
        roles.append("baseline" if baseline else system.source)
    table = table_of(title, rows)
    notes = [
        f"{system.name} is not ranked: {system.details['why_unranked']}." for system in systems if not system.ranked
    ]
    if task == AVERAGE:
        notes.append(
            "± is the official one: the root of the tasks' summed variances, six times the mean's own deviation."
        )
    tagged = [Row(row.values, role) for row, role in zip(table.rows, roles, strict=True)]
    return replace(table, rows=tagged, notes=[*notes, *legend(table)], task=task)


def _outside(system: System) -> str:
    return ", ".join(kind for kind in ("labeled", "unlabeled") if system.details.get(f"outside_{kind}"))


def _entry_table(systems: Sequence[System]) -> Table:
    def link(address: str) -> Value:
        return Value(address, link=address if is_web_address(address) else None)

    rows = [
        {
            "System": text(system.name),
            "Method": text(system.details["method"]),
            "Seeds": number(system.results.seeds if system.results else None, "d"),
            "Settings chosen on": text(", ".join(system.details["chosen_on"])),
            "Code": link(system.details["code"]),
            "Write-up": link(system.details["writeup"]),
            "Notes": text(system.details["notes"]),
        }
        for system in systems
    ]
    table = table_of("Measured entries", rows)
    return replace(table, rows=[Row(row.values, "measured") for row in table.rows])
