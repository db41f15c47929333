"""Commands that read predictions and runs. None of them loads a model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clues_eval.cli.options import AnyFormat, Data, Out, Plots, Runs, SuiteName, TaskName, Tasks, TextFormat, names
from clues_eval.cli.output import show
from clues_eval.data.predictions import near_misses, read_predictions, score_predictions
from clues_eval.data.suite import OFFICIAL, open_suite
from clues_eval.errors import InputError, listing, unknown
from clues_eval.leaderboard.as_run import open_run
from clues_eval.report.table import BLANK, Document, number, table_of, text
from clues_eval.runner.evaluate import incomplete_message
from clues_eval.runner.run import Run
from clues_eval.utils.progress import note


def score(
    predictions: Annotated[Path, Argument(help='JSON Lines of {"id": ..., "answer": [...]}.')],
    task: TaskName,
    suite: SuiteName = OFFICIAL,
    data: Data = None,
    form: TextFormat = None,
) -> None:
    """Score a file of predictions."""
    scored = open_suite(suite, data).task(task)
    given = read_predictions(predictions, scored.test)
    if ids := near_misses(scored.test, given):
        note(f"{predictions}: {len(ids)} answers are wrong only in spacing, case or Unicode form: {listing(ids)}")
    found = score_predictions(scored.test, given)
    record = {"task": task, **found, "floor": scored.floor.score}
    row = {
        "S1": number(found["s1"], ".2f"),
        "Strict": number(found["s1_strict"], ".2f"),
        "Normalised": number(found["s1_normalized"], ".2f"),
        "Floor": number(scored.floor.score, ".2f"),
        "Human": text(", ".join(f"{mean:.1f} at {shots} shots" for shots, mean in scored.human.items())),
        "Items": number(found["items"], "d"),
    }
    row |= {
        name.title(): number(found[name], "d") if found[name] else BLANK
        for name in ("unparsed", "refused", "truncated")
    }
    show(Document(task, [table_of(task, [row])], record | {"human": scored.human}, [record]), form)


def report(
    runs: Runs,
    form: AnyFormat = None,
    out: Out = None,
    plots: Plots = None,
    beta: Annotated[float, Option(min=0, max=100, help="How many times recall counts in F.")] = 1,
) -> None:
    """Show runs beside the floor and the human baseline."""
    from clues_eval.report.measures import with_measures
    from clues_eval.report.runs import board_of, distinct, run_report

    opened = distinct([open_run(path) for path in runs])
    board = board_of(opened)
    show(with_measures(run_report(opened, board), opened, beta), form, out, board, plots, opened)
    exit_unless_complete(opened)


def table(
    rows: Annotated[list[str], Argument(metavar="ROW...", help="Runs, entry:NAME, or published:NAME.")],
    shots: Annotated[int, Option(min=0, help="The shot count to show.")] = 30,
    tasks: Tasks = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Another name for a row or a task.")] = None,
    caption: Annotated[str | None, Option(help="Plain text. Default: what the figures are.")] = None,
    label: Annotated[str, Option(help="For LaTeX's \\ref.")] = "tab:clues",
    form: TextFormat = None,
    out: Out = None,
) -> None:
    """Make one table for a paper: systems by tasks. Its LaTeX is for \\input."""
    from clues_eval.leaderboard.published import PUBLISHED, published_system
    from clues_eval.leaderboard.standings import board_of as official_board
    from clues_eval.report.runs import board_of, distinct
    from clues_eval.report.side_by_side import paper_table, side_by_side

    if not re.fullmatch(r"[A-Za-z0-9:._-]+", label):
        raise InputError(f"--label: use letters, digits and : . _ - only, not {label!r}")
    if stray := [pair for pair in rename or () if "=" not in pair]:
        raise InputError(f"--rename: expected OLD=NEW, not {stray[0]!r}")
    published = [published_system(row.removeprefix(PUBLISHED)) for row in rows if row.startswith(PUBLISHED)]
    opened = distinct([open_run(row) for row in rows if not row.startswith(PUBLISHED)])
    if foreign := [run.name for run in opened if published and run.suite != OFFICIAL]:
        raise InputError(f"published rows are of the official suite, and {foreign[0]} was run on another")
    board = board_of(opened) if opened else replace(official_board([]), systems=[])
    for task in set(names(tasks) or ()) - set(board.floors):
        raise unknown("task", task, board.floors)
    floors = {task: board.floors[task] for task in names(tasks) or board.floors}
    renamed = {old: new for old, _, new in (pair.rpartition("=") for pair in rename or ())}
    found = side_by_side(replace(board, systems=[*board.systems, *published], floors=floors), shots, renamed)
    show(paper_table(found, caption, label), form, out)
    exit_unless_complete(opened)


def compare(
    a: Annotated[Path, Argument(metavar="RUN_A")],
    b: Annotated[Path, Argument(metavar="RUN_B")],
    form: TextFormat = None,
    out: Out = None,
) -> None:
    """Test whether A is better than B, paired by split and item."""
    from clues_eval.report.comparison import comparison
    from clues_eval.report.runs import distinct

    opened = distinct([open_run(a), open_run(b)])
    show(comparison(opened[0], opened[-1]), form, out)
    exit_unless_complete(opened)


def exit_unless_complete(runs: Sequence[Run]) -> None:
    """What has finished is shown, but a script must not take it for the whole."""
    for run in runs:
        if not run.complete:
            note(incomplete_message(run))
    raise Exit(0 if all(run.complete for run in runs) else 1)
