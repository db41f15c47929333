"""The command that makes a suite from labelled files."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clues_eval.api.importing import import_task
from clues_eval.cli.file_options import FileFlags, with_file_flags
from clues_eval.cli.options import Force, Seed


@with_file_flags
def import_(
    flags: FileFlags,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="A file, a folder or hf:OWNER/NAME. Several are the given splits.")
    ],
    name: Annotated[str, Option(metavar="TASK", help="The new task's name.")],
    out: Annotated[Path, Option(metavar="SUITE", help="The suite's folder, new or existing.")],
    test: Annotated[str | None, Option(metavar="FILE", help="The test set. Default: drawn from FILE.")] = None,
    test_sheet: Annotated[str | None, Option(metavar="NAME", help="The test set's sheet or split.")] = None,
    test_text: Annotated[str | None, Option(metavar="COLUMN[,COLUMN]", help="If unlike FILE's.")] = None,
    test_label: Annotated[str | None, Option(metavar="COLUMN", help="If unlike FILE's.")] = None,
    test_size: Annotated[int | None, Option(min=1, help="Texts to hold out. Default: a third, up to 500.")] = None,
    shots: Annotated[
        str | None, Option(metavar="8,500,all", help="The training sizes. Default: 10,20,30, or the given files'.")
    ] = None,
    per_label: Annotated[bool, Option("--per-label", help="Count the shots for each label.")] = False,
    splits: Annotated[int | None, Option(min=1, max=1000, metavar="N", help="How many to draw. Default: 5.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Make a suite from labelled files."""
    imported = import_task(
        files,
        name=name,
        out=out,
        force=force,
        test=test,
        test_sheet=test_sheet,
        test_text=test_text,
        test_label=test_label,
        test_size=test_size,
        shots=shots,
        per_label=per_label,
        splits=splits,
        seed=seed,
        **vars(flags.options()),
    )
    print(imported)
    print(f"Edit {out / name / 'task.yaml'}, then: {shlex.join(['clues-eval', 'audit', '--suite', str(out)])}")
