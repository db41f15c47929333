"""The command that looks for faults in a suite's data."""

from typing import Annotated

from typer import Option

from clues_eval.cli.options import Data, Out, SuiteName, Tasks, TextFormat, names
from clues_eval.cli.output import show
from clues_eval.data.suite import OFFICIAL, open_suite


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
    from clues_eval.data.audit import audit_task, estimated_tokens
    from clues_eval.report.audit import audit_report

    chosen = open_suite(suite, data if suite == OFFICIAL or not against else None).tasks(names(tasks))
    others = open_suite(against, data if against == OFFICIAL else None).tasks(None) if against else []
    count, limit, measured_by = estimated_tokens, 512, "estimated from words; --model counts a model's tokens"
    if model:
        from clues_eval.backends.checkpoint import Checkpoint

        checkpoint = Checkpoint.resolve(model, None, "cpu", "float32")
        count, limit, measured_by = checkpoint.tokenizer.length, checkpoint.window, f"in tokens of {model}"
    show(
        audit_report({task.name: audit_task(task, count, window or limit, others) for task in chosen}, measured_by),
        form,
        out,
    )
