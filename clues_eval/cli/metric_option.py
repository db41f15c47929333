"""The `--metric` option of the commands that read scores."""

from typing import Annotated

from typer import Option

from clues_eval.metrics import MetricName

Metric = Annotated[
    MetricName | None,
    Option("--metric", help="Default: each task's own, which is s1 unless its task file names another."),
]
