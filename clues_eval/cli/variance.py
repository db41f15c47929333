"""Commands that study the noise in runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clues_eval.api.power import open_one_or_two
from clues_eval.api.systems import open_runs
from clues_eval.cli.metric_option import Metric
from clues_eval.cli.options import AnyFormat, Data, Out, Plots, Runs, TextFormat
from clues_eval.cli.output import show
from clues_eval.cli.results import EntryFolder, exit_unless_complete
from clues_eval.utils.progress import info

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def variance(
    runs: Runs,
    metric: Metric = None,
    leaderboard: EntryFolder = None,
    data: Data = None,
    form: AnyFormat = None,
    out: Out = None,
    plots: Plots = None,
) -> None:
    """Show where the noise comes from, and why a split is bad."""
    from clues_eval.report.runs import board_of
    from clues_eval.report.variance import variance_report

    opened = open_runs(runs, metric, leaderboard, data)
    is_page = form == "html" or (form is None and out is not None and out.suffix.lower() == ".html")
    report = variance_report(opened, list_flips=not is_page)  # a page has a section of its own for them
    show(report, form, out, board_of(opened), plots, opened)
    if plots:
        from clues_eval.report.plots.variance import FIGURES

        for name, draw in FIGURES.items():
            _save(draw(report.data), plots, name)
    exit_unless_complete(opened)


def power(
    a: Annotated[Path, Argument(metavar="RUN", help="A run's folder, or an entry as entry:NAME.")],
    b: Annotated[Path | None, Argument(metavar="[RUN]", help="A second run, to use the noise of the pair.")] = None,
    difference: Annotated[float, Option(metavar="POINTS", help="The true difference that should be found.")] = 2.0,
    power: Annotated[float, Option(metavar="CHANCE", help="The wanted chance of finding it.")] = 0.8,
    alpha: Annotated[float, Option(metavar="LEVEL", help="The test's significance level.")] = 0.05,
    metric: Metric = None,
    leaderboard: EntryFolder = None,
    data: Data = None,
    form: TextFormat = None,
    out: Out = None,
    plots: Plots = None,
) -> None:
    """Find how many splits, seeds and items can tell a difference."""
    from clues_eval.report.power import power_report
    from clues_eval.stats.power_study import study_power

    opened = open_one_or_two(a, b, metric, leaderboard, data)
    study = study_power(opened, difference, power, alpha)
    show(power_report(study, opened), form, out)
    if plots:
        from clues_eval.report.plots.power import power_figure

        _save(power_figure(study), plots, "power")
    exit_unless_complete(opened)


def _save(figure: "Figure | None", folder: Path, name: str) -> None:
    from clues_eval.report.plots import save_figure

    for path in save_figure(figure, folder, name) if figure else ():
        info(f"Wrote {path}")
