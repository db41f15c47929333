"""Commands that study the noise in runs."""

from clues_eval.cli.options import AnyFormat, Out, Plots, Runs
from clues_eval.cli.output import show
from clues_eval.cli.results import exit_unless_complete
from clues_eval.leaderboard.as_run import open_run


def variance(runs: Runs, form: AnyFormat = None, out: Out = None, plots: Plots = None) -> None:
    """Show how much noise comes from splits, seeds, items and templates."""
    from clues_eval.report.runs import board_of, distinct
    from clues_eval.report.variance import variance_report

    opened = distinct([open_run(path) for path in runs])
    show(variance_report(opened), form, out, board_of(opened), plots, opened)
    exit_unless_complete(opened)
