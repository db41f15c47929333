"""The commands `export`, `list` and `pin`, which show and describe what a suite holds."""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from clues_eval import methods
from clues_eval.cli.options import Data, SuiteName, TaskName, sizes
from clues_eval.cli.output import show
from clues_eval.data import benchmarks
from clues_eval.data.suite import OFFICIAL, STARTER, open_suite
from clues_eval.data.task import AVERAGE
from clues_eval.errors import InputError
from clues_eval.report.table import Document, Table, table_of, text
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
        return show(Document("", [_suite_table()], {}))
    if what == "entries":
        return show(Document("", [_entry_table(suite)], {}))
    tables = [_method_table()] if what != "tasks" else []
    if what != "methods":
        tables += map(_task_table, [suite] if suite else [OFFICIAL, STARTER])
    show(Document("", tables, {}))


def pin(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder with suite.yaml and tasks/.")],
    data: Annotated[Path | None, Option(help="The folder of the suite's data. Default: DIR.")] = None,
) -> None:
    """Write the manifest of a new published suite: its hashes and floors."""
    from clues_eval.data.benchmarks.pinning import manifest_of

    write_atomically(folder / benchmarks.MANIFEST, as_json(manifest_of(folder, data or folder)))
    print(folder / benchmarks.MANIFEST)


def _suite_table() -> Table:
    tasks = {name: benchmarks.benchmark(name).tasks for name in [OFFICIAL, *benchmarks.bundled_folders()]}
    listed = {name: ", ".join(some) for name, some in (tasks | {STARTER: open_suite(STARTER).loaders}).items()}
    # Another package's suite is not imported here: that may be slow, or broken.
    rows = [
        {"Suite": text(name), "Tasks": text(listed.get(name, "Offered by another package"))}
        for name in [*benchmarks.suite_names(), STARTER]
    ]
    return table_of("Suites", rows)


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


def _entry_table(suite: str | None) -> Table:
    from clues_eval.leaderboard.as_run import named_entries
    from clues_eval.leaderboard.entry import read_entry
    from clues_eval.leaderboard.published import PUBLISHED, published_systems

    entries = {name: read_entry(path) for name, path in named_entries().items()}
    tasks = {name: entry.tasks for name, entry in entries.items() if suite in (None, entry.suite)}
    systems = published_systems(suite or OFFICIAL)
    published = {PUBLISHED + s.name: {g.task: None for g in s.scores if g.task != AVERAGE} for s in systems}
    rows = [{"Name": text(name), "Tasks": text(", ".join(some))} for name, some in (tasks | published).items()]
    return table_of("Rows of the leaderboard", rows)


def _task_table(name: str) -> Table:
    rows = [
        {
            "Task": text(info.name),
            "Kind": text(info.kind),
            "Templates": text(", ".join(template.name for template in info.templates) or "default"),
            "Description": text(info.description),
        }
        for info in open_suite(name).infos()
    ]
    return table_of(f"Tasks of the suite {name}", rows)
