"""The command that looks for faults in a suite's data."""

from typing import Annotated

from typer import Option

from clues_eval.api import audit as auditing
from clues_eval.cli.options import Data, Out, SuiteName, Tasks, TextFormat, names
from clues_eval.cli.output import show
from clues_eval.data.suite import OFFICIAL


def audit(
    suite: SuiteName = OFFICIAL,
    data: Data = None,
    tasks: Tasks = None,
    model: Annotated[str | None, Option(metavar="ID", help="Count tokens as this model does.")] = None,
    window: Annotated[int | None, Option(min=1, help="In tokens. Default: the model's, else 512.")] = None,
    against: Annotated[str | None, Option(metavar="SUITE", help="Look for this suite's test texts.")] = None,
    form: TextFormat = None,
    out: Out = None,
) -> None:
    """Look for faults in a suite's data."""
    found = auditing.audit(suite, data=data, tasks=names(tasks), model=model, window=window, against=against)
    show(found.document, form, out)
