"""Plots of a board. Each draws one task on one pair of axes, for a page or for a file."""

import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from clues_eval.report.board import ALL_SHOTS, Board, System
from clues_eval.report.measures import curve_of
from clues_eval.report.table import one_line
from clues_eval.runner.run import Run
from clues_eval.stats.summary import Score
from clues_eval.utils.files import write_atomically

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c510a")
_MARKERS = "osD^v"
INK, GREY = "#1c2330", "#a9b0bb"
_MOST_SERIES = 12
_PANEL = (3.5, 2.6)
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#eceef2",
    "xtick.color": "#566070",
    "ytick.color": "#566070",
    "axes.labelcolor": "#566070",
    "lines.markersize": 4.5,
    "figure.constrained_layout.use": True,
}


class Series(NamedTuple):
    position: int
    """The system's place on the board, by which a page finds its marks."""
    system: System
    colour: str
    marker: str

    def points(self, task: str) -> dict[int, Score]:
        """By shots. A run of several templates is drawn by its first."""
        own = {g: score for g, score in self.system.scores.items() if g.task == task and g.shots != ALL_SHOTS}
        template = min((group.template for group in own), key=lambda name: name != "default", default=None)
        return {group.shots: own[group] for group in sorted(own) if group.template == template}

    def curve(self, task: str) -> list[tuple[float, float]]:
        """At the most shots. Only a run has the scores for it."""
        run = self.system.results
        if not isinstance(run, Run) or not (groups := [group for group in run.groups if group.task == task]):
            return []
        return curve_of(run, max(groups, key=lambda group: (group.shots, group.template == "default")))

    def style(self, part: object) -> dict[str, Any]:
        return {"color": self.colour, "gid": f"system-{self.position}-{part}"}


def series_of(board: Board) -> list[Series]:
    """Published systems in grey behind the best measured ones, of which there are as many as stay legible."""
    numbered = list(enumerate(board.systems))
    published = [Series(index, system, GREY, "") for index, system in numbered if not system.results]
    measured = [(index, system) for index, system in numbered if system.results]
    measured.sort(key=lambda pair: -max((score.mean for score in pair[1].scores.values()), default=0))
    return published + [
        Series(index, system, _COLOURS[rank % len(_COLOURS)], _MARKERS[rank % len(_MARKERS)])
        for rank, (index, system) in enumerate(sorted(measured[:_MOST_SERIES], key=lambda pair: pair[0]))
    ]


def _shots(series: Sequence[Series], task: str) -> list[int]:
    return sorted({shots for one in series for shots in one.points(task)})


def _dodged(series: Sequence[Series], task: str, width: float) -> Iterator[tuple[Series, float]]:
    """The measured series of a task, each with a sideways shift that keeps its marks apart."""
    drawn = [one for one in series if one.system.results and one.points(task)]
    for rank, one in enumerate(drawn):
        yield one, (rank - (len(drawn) - 1) / 2) * width / max(len(drawn), 3)


def _shots_axis(axes: Axes, board: Board, task: str, shots: Sequence[int]) -> None:
    axes.set_xticks(range(len(shots)), map(str, shots))
    axes.set(xlabel="Shots", xlim=(-0.45, len(shots) - 0.55))
    human = {x: mean for x, count in enumerate(shots) if (mean := board.human(task, count)) is not None}
    marker = "_" if len(human) == 1 else ""
    axes.plot(list(human), list(human.values()), color=INK, linewidth=1.8, marker=marker, markersize=120, mew=1.8)
    _floor(axes, board, task)


def _floor(axes: Axes, board: Board, task: str) -> None:
    axes.axhline(board.floor(task), color=INK, linewidth=1, linestyle=(0, (2, 2)))
    axes.set_ylabel("S1")


def curves(axes: Axes, board: Board, series: Sequence[Series], task: str) -> None:
    shots = _shots(series, task)
    for one in (one for one in series if not one.system.results):
        points = one.points(task)
        means = [score.mean for score in points.values()]
        axes.plot([shots.index(count) for count in points], means, linewidth=0.9, marker=".", **one.style("line"))
    for one, shift in _dodged(series, task, 0.3):
        points = one.points(task)
        xs = [shots.index(count) + shift for count in points]
        axes.plot(xs, [score.mean for score in points.values()], marker=one.marker, **one.style("line"))
        for x, score in zip(xs, points.values(), strict=True):
            axes.plot([x, x], score.interval, linewidth=1, alpha=0.55, **one.style(x))  # type: ignore[arg-type]
    _shots_axis(axes, board, task, shots)


def splits(axes: Axes, board: Board, series: Sequence[Series], task: str) -> None:
    shots = _shots(series, task)
    for one, shift in _dodged(series, task, 0.75):
        for count, score in one.points(task).items():
            x, dots = shots.index(count) + shift, list(score.by_split.values())
            axes.plot([x] * len(dots), dots, linestyle="", marker=one.marker, alpha=0.55, mew=0, **one.style(count))
            axes.plot([x], [score.mean], marker="_", markersize=11, mew=1.6, **one.style(f"{count}-mean"))
    _shots_axis(axes, board, task, shots)


def cost(axes: Axes, board: Board, series: Sequence[Series], task: str) -> None:
    most = _shots(series, task)[-1]
    for one, _ in _dodged(series, task, 0):
        points = one.points(task)
        score = points[max(points)]
        seconds = max(score.seconds or 0, 0.001)
        axes.plot([seconds], [score.mean], marker=one.marker, markersize=6, **one.style("point"))
        axes.plot([seconds] * 2, score.interval, linewidth=1, alpha=0.55, **one.style("bar"))  # type: ignore[arg-type]
    if (human := board.human(task, most)) is not None:
        axes.axhline(human, color=INK, linewidth=1.8)
    _floor(axes, board, task)
    _log_axis(axes, "Seconds to fit and predict one split")


def spread(axes: Axes, board: Board, series: Sequence[Series], task: str) -> None:
    """The deviation over splits against model size; a larger mark has more shots."""
    shots = _shots(series, task)
    for one, _ in _dodged(series, task, 0):
        size = one.system.results and one.system.results.parameters
        for count, score in one.points(task).items():
            if size and score.std is not None:
                width = 4 + 7 * (shots.index(count) + 1) / len(shots)
                axes.plot([size / 1e6], [score.std], marker=one.marker, markersize=width, alpha=0.6, **one.style(count))
    axes.set(ylabel="Deviation over splits", ylim=(0, 1.15 * max(axes.dataLim.y1, 1)))
    _log_axis(axes, "Parameters, millions")


def precision_recall(axes: Axes, board: Board, series: Sequence[Series], task: str) -> None:
    for one in series:
        if curve := one.curve(task):
            axes.step(*zip((0, curve[0][1]), *curve, strict=True), where="pre", linewidth=1.2, **one.style("curve"))
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 100), ylim=(0, 102))


def _log_axis(axes: Axes, label: str) -> None:
    low, high = axes.dataLim.intervalx
    low, high = (low, high) if 0 < low <= high < math.inf else (1, 1)
    axes.set(xlabel=label, xlim=(low / 4, high * 4), xscale="log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


class Plot(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[Axes, Board, Sequence[Series], str], None]

    def tasks(self, board: Board, series: Sequence[Series]) -> list[str]:
        """Those for which it has something to show."""
        if self.draw is precision_recall:
            return [task for task in board.tasks if any(one.curve(task) for one in series)]
        if self.draw is not curves:
            series = [one for one in series if one.system.results]
        if self.draw is spread:
            series = [one for one in series if one.system.results and one.system.results.parameters]
            if len({one.system.results.parameters for one in series if one.system.results}) < 2:
                return []
        return [task for task in board.tasks if _shots(series, task)]


PLOTS = (
    Plot("curves", "Learning curves", "Mean S1 by shots, with 95% intervals, against the human line.", curves),
    Plot("splits", "Every split", "Each dot is one training split, and the bar is their mean.", splits),
    Plot("cost", "Score against cost", "At each system's most shots. Times come from whatever machine ran it.", cost),
    Plot("spread", "Variance against model size", "A larger mark has more shots.", spread),
    Plot("precision-recall", "Precision and recall", "At the most shots, over all splits together.", precision_recall),
)


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _encoded(figure: Figure, form: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=160)
    return buffer.getvalue()


def panel_svg(plot: Plot, board: Board, series: Sequence[Series], task: str) -> str:
    """One task's panel as an `<svg>` element."""
    with _styled():
        figure = Figure(_PANEL)
        plot.draw(figure.subplots(), board, series, task)
        svg = _encoded(figure, "svg").decode()
    return svg[svg.index("<svg") : svg.index("<metadata>")] + svg.partition("</metadata>")[2]


def figure_files(plot: Plot, board: Board, forms: Sequence[str]) -> dict[str, bytes]:
    """A panel for each task, drawn once, as a file's content in each form. Empty if it has nothing to show."""
    series = series_of(board)
    if not (tasks := plot.tasks(board, series)):
        return {}
    with _styled():
        figure = _grid(plot, board, series, tasks)
        return {form: _encoded(figure, form) for form in forms}


def save_plots(board: Board, folder: Path) -> Iterator[Path]:
    for plot in PLOTS:
        for form, content in figure_files(plot, board, ("png", "svg", "pdf")).items():
            write_atomically(path := folder / f"{plot.name}.{form}", content)
            yield path


def _grid(plot: Plot, board: Board, series: Sequence[Series], tasks: Sequence[str]) -> Figure:
    columns = len(tasks) if len(tasks) <= 3 else min(4, math.ceil(len(tasks) / 2))
    rows = math.ceil(len(tasks) / columns)
    figure = Figure((_PANEL[0] * max(columns, 1.5), _PANEL[1] * rows + 0.7))
    for index, task in enumerate(tasks, start=1):
        axes = figure.add_subplot(rows, columns, index, title=one_line(task))
        plot.draw(axes, board, series, task)
    marks = {str(line.get_gid()).split("-")[1] for axes in figure.axes for line in axes.lines if line.get_gid()}
    drawn = [one for one in series if one.marker and str(one.position) in marks]
    keys = [(Line2D([], [], color=one.colour, marker=one.marker), one.system.name) for one in drawn]
    if plot.draw is curves and any(not one.marker for one in series):
        keys.append((Line2D([], [], color=GREY, linewidth=0.9, marker="."), "Published"))
    if plot.draw not in (spread, precision_recall):
        keys += [(Line2D([], [], color=INK, linewidth=1.8), "Humans")] if board.humans else []
        keys.append((Line2D([], [], color=INK, linewidth=1, linestyle=(0, (2, 2))), "Floor"))
    handles, names = [handle for handle, _ in keys], [one_line(name) for _, name in keys]
    figure.legend(handles, names, loc="outside lower center", ncols=columns + 1, frameon=False)
    return figure
