"""Commands for studies: a sweep over settings, and augmented copies of a file."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from clues_eval.cli.file_options import FileFlags, with_file_flags
from clues_eval.cli.importing import read_examples
from clues_eval.cli.options import Data, ExecutorName, File, Seed, Settings, TextFormat, Workers, method_settings
from clues_eval.cli.output import show
from clues_eval.cli.own_data import running_a_method
from clues_eval.cli.running import built_method
from clues_eval.data.suite import OFFICIAL, open_suite
from clues_eval.errors import InputError
from clues_eval.protocol import Example, group_shots
from clues_eval.runner.evaluate import evaluate
from clues_eval.runner.grid import grid_of
from clues_eval.runner.store import RunFolder
from clues_eval.utils.files import replacing
from clues_eval.utils.progress import note, track

if TYPE_CHECKING:
    from clues_eval.data.importing.labelled import LabelledData
    from clues_eval.methods.augment.eda import AugmentedShot


def sweep(
    file: Annotated[Path, Argument(metavar="YAML", help="The method, and the settings to vary.")],
    out: Annotated[Path, Option(metavar="DIR", help="For one run of each combination, and the plots. It resumes.")],
    suite: Annotated[str | None, Option(metavar="clues|starter|DIR", help="Default: the file's, then clues.")] = None,
    data: Data = None,
    executor: ExecutorName = "serial",
    workers: Workers = None,
    form: TextFormat = None,
) -> None:
    """Run a method over a grid of settings, and plot it."""
    from clues_eval.model_selection.sweeping import read_sweep, variants
    from clues_eval.report.runs import board_of, run_report

    plan, methods = read_sweep(file), {}
    suite = suite or plan.suite or OFFICIAL
    grid: dict[str, Any] = plan.model_dump(include={"tasks", "shots", "splits", "seeds"})
    opened = open_suite(suite, data)
    for name, method_name, settings in variants(plan):  # all are built first, so that a bad one costs no time
        pairs = [f"{key}={value}" for key, value in settings.items() if key != "augment"]
        own = [pair.removeprefix("augment.") for pair in pairs if pair.startswith("augment.")]
        augment = None if settings.get("augment") == "none" else settings.get("augment")
        pairs = [pair for pair in pairs if not pair.startswith("augment.")]
        try:
            methods[name] = built_method(
                method_name, None, pairs, augment, own if augment or "augment" not in settings else []
            )
            grid_of(methods[name], opened, **grid, templates=["default"])
        except InputError as error:
            raise InputError(f"{file}: {name}: {error}") from None
    runs = []
    for number, (name, method) in enumerate(methods.items(), start=1):
        note(f"Run {number} of {len(methods)}: {name}")
        RunFolder(out / name).mark_as_swept()
        runs.append(evaluate(method, suite, out=out / name, data=data, executor=executor, workers=workers, **grid))
    if scored := [run for run in runs if run.cells]:
        board = board_of(scored)
        show(run_report(scored, board), form, board=board, plots=out / "plots")
    raise Exit(0 if all(run.complete for run in runs) else 1)


@with_file_flags
def augment(
    flags: FileFlags,
    file: File,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Its extension names the format. Default: CSV, printed.")
    ] = None,
    settings: Settings = None,
    classifier: Annotated[str | None, Option(metavar="METHOD", help="Report how often it changes its answer.")] = None,
    seed: Seed = 0,
) -> None:
    """Write a file's examples, each with its EDA copies."""
    from clues_eval.data.io.writing import WRITERS, extension_of
    from clues_eval.methods.augment import augmenter
    from clues_eval.model_selection.drift import changed_answers

    extension = extension_of(out) if out else ".csv"
    if extension == ".conll":
        raise InputError(f"{out}: copies are written as texts and answers; choose .jsonl or a spreadsheet")
    if out and Path(file).resolve() == out.resolve():
        raise InputError(f"{out}: --out would overwrite a file that is being read")
    eda, results = augmenter("eda", method_settings(None, settings)), sys.stdout
    with redirect_stdout(sys.stderr):
        data = read_examples(flags, file)
    shots = group_shots([item.example for item in data.files[0]])
    with running_a_method():
        copies = [eda.copies_of(data.info, shot, seed) for shot in track(shots, "augmenting")]
        changes = changed_answers(classifier, data, shots, copies, seed) if classifier else []
    rows = list(_rows(data, shots, copies))
    with replacing(out) if out else nullcontext(results.buffer) as target:
        WRITERS[extension](target, list(rows[0]), iter(rows))
    note(
        "\n".join([f"Wrote {len(shots)} texts and {sum(map(len, copies))} copies" + f" to {out}" * bool(out), *changes])
    )


def _rows(
    data: "LabelledData", shots: Sequence[list[Example]], copies: Sequence[list["AugmentedShot"]]
) -> Iterator[dict[str, Any]]:
    task = data.info
    columns = ["first", "second"] if task.kind == "pair" else ["text" if task.labels else "context"]
    for number, (shot, its_copies) in enumerate(zip(shots, copies, strict=True), start=1):
        for operation, examples in [("original", shot), *its_copies]:
            for example in examples:
                row: dict[str, Any] = dict(zip(columns, example.query.segments, strict=True))
                row |= {} if data.question else {"question": example.query.question}
                row |= {"candidates": example.query.candidates} if task.placeholder else {}
                one = task.max_answers == 1 and not task.allows_empty
                row["label" if task.labels else "answer"] = min(example.answer) if one else sorted(example.answer)
                yield row | {"original": number, "operation": operation}
