"""Commands that show what a suite holds."""

import inspect
import sys
from typing import Annotated, Literal

from typer import Argument, Option

from clues_eval import methods
from clues_eval.cli.options import Data, SuiteName, TaskName, sizes
from clues_eval.cli.output import show
from clues_eval.data.suite import OFFICIAL, STARTER, official_info, open_suite
from clues_eval.data.task import AVERAGE
from clues_eval.errors import InputError
from clues_eval.report.table import Document, Table, table_of, text
from clues_eval.utils.files import as_json_lines


def export(
    task: TaskName,
    suite: SuiteName = OFFICIAL,
    data: Data = None,
    shots: Annotated[
        str | None, Option(metavar="N|all", help="Print this training set instead of the test set.")
    ] = None,
    split: Annotated[int | None, Option(help="With --shots. Default: 1.")] = None,
) -> None:
    """Print a test or training set as JSON Lines."""
    if shots is not None and len(sizes(shots) or ()) != 1:
        raise InputError("--shots: export prints one training set")
    if shots is None and split is not None:
        raise InputError("--split names a training set, so it needs --shots")
    found = open_suite(suite, data).task(task)
    items = found.test
    for size in sizes(shots) or ():
        items = found.train(found.size(size), 1 if split is None else split)
    sys.stdout.write(as_json_lines(item.to_row() for item in items))


def list_(
    what: Annotated[Literal["methods", "tasks", "entries"] | None, Argument(help="Default: the first two.")] = None,
    suite: Annotated[str | None, Option(metavar="clues|starter|DIR", help="Default: clues and starter.")] = None,
) -> None:
    """List methods and tasks, or the leaderboard's rows."""
    if what == "entries":
        return show(Document("", [_entry_table()], {}))
    tables = [_method_table()] if what != "tasks" else []
    if what != "methods":
        tables += map(_task_table, [suite] if suite else [OFFICIAL, STARTER])
    show(Document("", tables, {}))


def _method_table() -> Table:
    rows = []
    for name, target in methods.installed().items():
        # A plug-in is not imported here: it may be slow, or broken.
        built_in = methods.find(name) if name in methods.BUILT_IN else None
        model = built_in.model_fields.get("model") if built_in else None
        summary = inspect.cleandoc(built_in.__doc__).partition("\n")[0] if built_in else f"Plug-in: {target}"
        rows.append(
            {"Method": text(name), "Default model": text(model.default if model else ""), "What it does": text(summary)}
        )
    return table_of("Methods", rows)


def _entry_table() -> Table:
    from clues_eval.leaderboard.as_run import named_entries
    from clues_eval.leaderboard.entry import read_entry
    from clues_eval.leaderboard.published import PUBLISHED, published_systems

    tasks = {name: read_entry(path).tasks for name, path in named_entries().items()}
    published = {PUBLISHED + s.name: {g.task: None for g in s.scores if g.task != AVERAGE} for s in published_systems()}
    rows = [{"Name": text(name), "Tasks": text(", ".join(some))} for name, some in (tasks | published).items()]
    return table_of("Rows of the leaderboard", rows)


def _task_table(name: str) -> Table:
    suite = open_suite(name)
    infos = map(official_info, suite.loaders) if name == OFFICIAL else (task.info for task in suite.tasks())
    rows = [
        {
            "Task": text(info.name),
            "Kind": text(info.kind),
            "Templates": text(", ".join(template.name for template in info.templates) or "default"),
            "Description": text(info.description),
        }
        for info in infos
    ]
    return table_of(f"Tasks of the suite {name}", rows)
