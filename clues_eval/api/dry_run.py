"""`run --dry-run`: what a grid would ask of a model, found without fitting or sending anything."""

from typing import Any

from clues_eval.data.suite import Location, open_suite
from clues_eval.errors import InputError
from clues_eval.methods.icl.method import InContextLearning
from clues_eval.protocol import Method, Wrapper, unwrapped
from clues_eval.report.estimate import estimate_report
from clues_eval.report.table import Document, one_line
from clues_eval.runner.dispatch import make_job
from clues_eval.runner.grid import plan_cells


def estimate_run(method: Method, suite: Location, data: Location | None, **grid: Any) -> tuple[str, Document]:
    """Return the first prompt as printable text, and the table of queries, requests, tokens and cost.

    `grid` holds the arguments of `plan_cells`. Only `icl` has prompts; for other methods the text is empty.
    """
    tasks, cells = plan_cells(method, open_suite(suite, data), **grid)
    jobs = {cell: make_job(tasks[cell.task], cell) for cell in cells}
    inner, estimates, first = unwrapped(method), {}, ""
    try:
        for cell, (task, train, queries, seed) in jobs.items() if isinstance(inner, InContextLearning) else ():
            shown = method.examples(task, train, seed) if isinstance(method, Wrapper) else train
            estimates[cell] = inner.estimate(task, shown, queries, seed)
    except ValueError as error:
        raise InputError(str(error)) from None
    if estimates:
        prompt = "\n".join(map(one_line, estimates[cells[0]].prompt.split("\n")))
        first = f"The first prompt of {cells[0]}:\n\n{prompt}\n\n"
    return first, estimate_report({cell: len(job.queries) for cell, job in jobs.items()}, estimates)
