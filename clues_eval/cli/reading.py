"""Commands that read predictions and runs. None of them loads a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clues_eval.cli.options import AnyFormat, Data, Out, Plots, Runs, SuiteName, TaskName, TextFormat
from clues_eval.cli.output import show
from clues_eval.data.predictions import near_misses, read_predictions, score_predictions
from clues_eval.data.suite import OFFICIAL, open_suite
from clues_eval.errors import listing
from clues_eval.progress import note
from clues_eval.report.table import BLANK, Document, number, table_of, text
from clues_eval.runs.evaluate import incomplete_message
from clues_eval.runs.run import Run, load_run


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

    opened = distinct([load_run(path) for path in runs])
    board = board_of(opened)
    show(with_measures(run_report(opened, board), opened, beta), form, out, board, plots, opened)
    _finish(opened)


def compare(
    a: Annotated[Path, Argument(metavar="RUN_A")],
    b: Annotated[Path, Argument(metavar="RUN_B")],
    form: TextFormat = None,
    out: Out = None,
) -> None:
    """Test whether A is better than B, paired by split and item."""
    from clues_eval.report.analysis import comparison
    from clues_eval.report.runs import distinct

    opened = distinct([load_run(a), load_run(b)])
    show(comparison(opened[0], opened[-1]), form, out)
    _finish(opened)


def variance(runs: Runs, form: AnyFormat = None, out: Out = None, plots: Plots = None) -> None:
    """Show how much noise comes from splits, seeds, items and templates."""
    from clues_eval.report.analysis import variance_report
    from clues_eval.report.runs import board_of, distinct

    opened = distinct([load_run(path) for path in runs])
    show(variance_report(opened), form, out, board_of(opened), plots, opened)
    _finish(opened)


def _finish(runs: Sequence[Run]) -> None:
    """What has finished is shown, but a script must not take it for the whole."""
    for run in runs:
        if not run.complete:
            note(incomplete_message(run))
    raise Exit(0 if all(run.complete for run in runs) else 1)
