"""A document and its board as one page that needs no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from clues_eval.report.board import Board
from clues_eval.report.plots import PLOTS
from clues_eval.report.plots.figures import panel_svg
from clues_eval.report.plots.series import series_of
from clues_eval.report.table import Document
from clues_eval.runner.run import Run

_PAGE = Path(__file__).parent / "page"


def to_html(document: Document, board: Board, runs: Sequence[Run] = ()) -> str:
    series = series_of(board)
    plots = [
        (plot, {task: panel_svg(plot, board, shown, task) for task, shown in panels.items()})
        for plot in PLOTS
        if (panels := plot.panels(board, series))
    ]
    environment = Environment(
        loader=FileSystemLoader(_PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    systems = [{"name": system.name, "source": system.source} for system in board.systems]
    return environment.get_template("page.html").render(
        document=document, board=board, series=series, plots=plots, data={"systems": systems, **_viewer(runs)}
    )


def _viewer(runs: Sequence[Run]) -> dict[str, Any]:
    """Each test set once, and for each run and group what every cell answered."""
    items = {
        task: [
            {
                "id": item.id,
                "context": item.query.context,
                "question": item.query.question,
                "gold": [sorted(alternative) for alternative in item.gold],
                "spans": all(name in item.query.context for name in item.query.candidates),
            }
            for item in test
        ]
        for run in runs
        for task, test in run.items.items()
    }
    groups = [
        {
            "run": run.name,
            **group._asdict(),
            "cells": [
                {"split": r.cell.split, "seed": r.cell.seed, "answers": r.answers, "scores": list(map(round, r.scores))}
                for r in cells
            ],
        }
        for run in runs
        for group, cells in run.groups.items()
    ]
    return {"items": items, "groups": groups}
