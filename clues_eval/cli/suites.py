"""The commands `export`, `list` and `pin`, which show and describe what a suite holds."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from clues_eval.api import catalogue
from clues_eval.cli.options import Data, SuiteName, TaskName, sizes
from clues_eval.cli.output import show
from clues_eval.data import benchmarks
from clues_eval.data.suite import OFFICIAL, STARTER, open_suite
from clues_eval.errors import InputError
from clues_eval.report.table import Document
from clues_eval.utils.files import as_json, as_json_lines, write_atomically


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
    what: Annotated[
        Literal["methods", "tasks", "suites", "entries"] | None, Argument(help="Default: the first two.")
    ] = None,
    suite: Annotated[str | None, Option(metavar="NAME|DIR", help="Default: clues and starter.")] = None,
) -> None:
    """List methods and tasks, the suites, or a leaderboard's rows."""
    if what == "suites":
        return show(Document("", [catalogue.suite_table()], {}))
    if what == "entries":
        return show(Document("", [catalogue.entry_table(suite)], {}))
    tables = [catalogue.method_table()] if what != "tasks" else []
    if what != "methods":
        tables += map(catalogue.task_table, [suite] if suite else [OFFICIAL, STARTER])
    show(Document("", tables, {}))


def pin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder with suite.yaml and tasks/.")],
    data: Annotated[Path | None, Option(help="The folder of the suite's data. Default: DIR.")] = None,
) -> None:
    """Write the manifest of a new published suite: its hashes and floors."""
    from clues_eval.data.benchmarks.pinning import manifest_of

    write_atomically(folder / benchmarks.MANIFEST, as_json(manifest_of(folder, data or folder)))
    print(folder / benchmarks.MANIFEST)
