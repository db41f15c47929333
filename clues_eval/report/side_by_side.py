"""The usual table of a paper: a row for each system and a column for each task, at one shot count."""

from collections.abc import Mapping
from dataclasses import replace

from clues_eval.data.task import AVERAGE
from clues_eval.errors import InputError, unknown
from clues_eval.report.board import Board, System, legend
from clues_eval.report.table import BLANK, Document, Row, Table, Value, number, text
from clues_eval.runner.results import Group
from clues_eval.stats.summary import aggregates

HUMANS, FLOOR = "Humans", "Floor"


def side_by_side(board: Board, shots: int, renamed: Mapping[str, str] = {}, bare: bool = False) -> Table:
    """The average is over the tasks of the board, for each system that has them all. `bare` shows only means."""
    tasks = list(board.floors)
    if lacking := [s.name for s in board.systems if not any(Group(task, shots) in s.scores for task in tasks)]:
        raise InputError(f"{lacking[0]} has no score at {shots} shots on {', '.join(tasks)}")
    board = replace(board, systems=[_averaged(system, tasks) for system in board.systems], only=None)
    averaged = AVERAGE not in tasks and any(Group(AVERAGE, shots) in system.scores for system in board.systems)
    columns = [*tasks, *[AVERAGE] * averaged]
    known = [*(system.name for system in board.systems), *columns, HUMANS, FLOOR]
    for name in renamed.keys() - known:
        raise unknown("row or column", name, known)

    def row(name: str, role: str, figures: list[Value]) -> Row:
        source = " (published)" if role == "published" and name not in renamed else ""
        return Row([text(renamed.get(name, name) + source), *figures], role)

    def figure(system: System, task: str) -> Value:
        if bare:
            return number(score.mean) if (score := system.scores.get(Group(task, shots))) else BLANK
        # The official ± of an average is not its deviation, and would mislead without its note.
        return board.value(system, Group(task, shots), with_interval=False, with_deviation=task in tasks)

    rows = [row(s.name, s.source, [figure(s, task) for task in columns]) for s in board.systems]
    humans = [number(board.human(task, shots)) for task in columns]
    rows += [row(HUMANS, "baseline", humans)] if set(humans) != {BLANK} else []
    rows.append(row(FLOOR, "baseline", [number(board.floor(task)) for task in columns]))
    title = f"S1 at {shots} shots: the mean{' ± standard deviation' * (not bare)} over the training splits."
    table = Table(title, ["System", *(renamed.get(task, task) for task in columns)], rows)
    notes = ["The floor is the best answer that ignores the text."]
    if any(system.source == "published" for system in board.systems):
        notes.append("Published rows and humans are from Mukherjee et al. (2021) and the CLUES leaderboard.")
    return replace(table, notes=[*notes, *legend(table)])


def _averaged(system: System, tasks: list[str]) -> System:
    own = {group: score for group, score in system.scores.items() if group.task in tasks}
    return replace(system, scores=(aggregates(own, tasks) if len(tasks) > 1 else {}) | own)


def paper_table(table: Table, caption: str | None, label: str) -> Document:
    figures = ([row.values[0].text, *(value.number for value in row.values[1:])] for row in table.rows)
    records = [dict(zip(table.columns, row, strict=True)) for row in figures]
    table = replace(table, title=caption or table.title)
    return Document(table.title, [table], {"format": 1, "rows": records}, records, label=label)
