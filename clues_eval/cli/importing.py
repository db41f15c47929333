"""The command that makes a suite from a labelled file."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from clues_eval.cli.file_options import FileFlags, with_file_flags
from clues_eval.cli.options import File, Force, Seed, names
from clues_eval.errors import InputError, listing

if TYPE_CHECKING:
    from clues_eval.data.importing.labelled import LabelledData


def read_examples(flags: FileFlags, file: str) -> "LabelledData":
    from clues_eval.data.importing.labelled import read_examples

    return read_examples(file, flags.options())


@with_file_flags
def import_(
    flags: FileFlags,
    file: File,
    name: Annotated[str, Option(metavar="TASK", help="The new task's name.")],
    out: Annotated[Path, Option(metavar="SUITE", help="The suite's folder, new or existing.")],
    test: Annotated[str | None, Option(metavar="FILE", help="The test set. Default: drawn from FILE.")] = None,
    test_sheet: Annotated[str | None, Option(metavar="NAME", help="The test set's sheet or split.")] = None,
    test_text: Annotated[str | None, Option(metavar="COLUMN[,COLUMN]", help="If unlike FILE's.")] = None,
    test_label: Annotated[str | None, Option(metavar="COLUMN", help="If unlike FILE's.")] = None,
    test_size: Annotated[int | None, Option(min=1, help="Texts to hold out. Default: a third, up to 500.")] = None,
    shots: Annotated[str, Option(metavar="8,500,all", help="The training sizes.")] = "10,20,30",
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Make a suite from a labelled file."""
    from clues_eval.data.importing import drawing
    from clues_eval.data.importing.labelled import DataSource, read_labelled
    from clues_eval.data.importing.suite_writer import task_home, write_task

    options, home = flags.options(), task_home(out, name, force)
    sources = [DataSource(file)]
    if test or test_sheet:
        if test_size:
            raise InputError("--test-size is for a drawn test set, and does not go with --test")
        own = replace(options, text=test_text or options.text, label=test_label or options.label, sheet=test_sheet)
        sources.append(DataSource(test or file, "test", True, own))
    task = read_labelled(sources, options, name)
    if len(sources) > 1:
        pool, held = drawing.without_test_texts(task.files[0], task.files[1], file), task.files[1]
    else:
        pool, held = drawing.hold_out(task.files[0], test_size, seed, file)
    sets = drawing.training_sets(pool, tuple(names(shots) or ()), seed)
    write_task(home, task, pool, held, sets)
    classes = listing(task.info.labels or task.info.entity_types.values())
    sizes = listing(sorted({size for size, _ in sets}))
    print(f"{name}: {task.info.kind}{f' ({classes})' if classes else ''}, language {task.info.language}.")
    print(f"{len(pool)} training rows in five splits of {sizes} shots; {len(held)} test rows.")
    print(f"Edit {home / 'task.yaml'}, then: {shlex.join(['clues-eval', 'audit', '--suite', str(out)])}")
