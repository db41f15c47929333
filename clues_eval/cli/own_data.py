"""Commands for a user's own labelled file: choose a method on it, and label more with it."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from clues_eval.cli.file_options import FileFlags, as_arguments, with_file_flags
from clues_eval.cli.importing import read_examples
from clues_eval.cli.options import File, Force, Model, Seed, Settings, TextFormat, method_settings, names
from clues_eval.cli.output import show
from clues_eval.data.io.records import ReadOptions
from clues_eval.errors import CluesError, InputError, explain, origin
from clues_eval.utils.files import replacing
from clues_eval.utils.progress import bars, note

if TYPE_CHECKING:
    pass


@with_file_flags
def choose(
    flags: FileFlags,
    file: File,
    methods: Annotated[str | None, Option(metavar="A,B", help="Default: a shortlist for the kind.")] = None,
    model: Model = None,
    settings: Settings = None,
    folds: Annotated[int, Option(min=2, help="In each repeat.")] = 5,
    repeats: Annotated[int, Option(min=1, help="At most; slow methods run once.")] = 3,
    minutes: Annotated[float, Option(min=0, help="The time limit.")] = 8,
    seed: Seed = 0,
    form: TextFormat = None,
) -> None:
    """Find which method to trust, by cross-validation."""
    from clues_eval.model_selection.choosing import Contest, contenders
    from clues_eval.model_selection.shortlist import shortlist
    from clues_eval.report.own_data import choice_report

    data = read_examples(flags, file)
    contest = Contest(data.info, data.files[0], file, folds, repeats, seed)
    with bars(), redirect_stdout(sys.stderr):
        trials = contest.run(shortlist(data.info, names(methods), method_settings(model, settings)), 60 * minutes)
    if not (standings := contest.standings(trials)):
        raise CluesError("no method finished, so there is nothing to recommend")
    tied = contenders(standings)
    chosen = tied[0].trial.candidate
    command = ["clues-eval", "predict", chosen.method, "--train", file, *as_arguments(flags)]
    for key, value in chosen.settings.items():
        command += ["--model", value] if key == "model" else ["--set", f"{key}={json.dumps(value)}"]
    line = shlex.join([*command, "--input", "NEW_FILE", "--out", "labelled.csv"])
    title = f"{len(set(contest.clusters))} texts, in {contest.count} folds"
    show(choice_report(title, standings, tied, trials, line), form)
    if form in (None, "table"):
        print(f"\nNext:\n  {line}")
    raise Exit(1 if any(trial.crashed for trial in trials) else 0)


@contextmanager
def running_a_method() -> Iterator[None]:
    try:
        with bars(), redirect_stdout(sys.stderr):
            yield
    except (CluesError, BrokenPipeError):
        raise
    except Exception as error:
        raise CluesError(f"the method failed: {explain(error)}{origin(error)}") from None


@with_file_flags
def predict(
    flags: FileFlags,
    method: Annotated[str | None, Argument(metavar="[METHOD]", help="Default: auto. Not with --load.")] = None,
    train: Annotated[str | None, Option(metavar="FILE", help="The labelled examples.")] = None,
    source: Annotated[str | None, Option("--input", metavar="FILE", help="The file to label.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Its extension names the format. Default: CSV, printed.")
    ] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Keep the fitted method here.")] = None,
    load: Annotated[Path | None, Option(metavar="DIR", help="Use a saved method.")] = None,
    input_text: Annotated[str | None, Option(metavar="COLUMN[,COLUMN]", help="If unlike the examples'.")] = None,
    input_question: Annotated[str | None, Option(metavar="COLUMN", help="If unlike the examples'.")] = None,
    explain_words: Annotated[bool, Option("--explain", help="Add the words that each answer leans on.")] = False,
    model: Model = None,
    settings: Settings = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Fit on all the examples, and label a new file."""
    from clues_eval.data.importing.columns import Columns
    from clues_eval.data.io.writing import WRITERS, extension_of
    from clues_eval.model_selection import fitted as fitting
    from clues_eval.model_selection.labelling import NO_TEXT, Labeller
    from clues_eval.model_selection.shortlist import backbone_for

    if not (source or save) or (any((method, train, save)) if load else not train):
        raise InputError("give --train, with a METHOD if not auto, or else --load; and --input, or at least --save")
    extension = extension_of(out) if out else ".csv"
    if out and any(name and Path(name).resolve() == out.resolve() for name in (train, source)):
        raise InputError(f"{out}: --out would overwrite a file that is being read")
    if save:
        fitting.check_destination(save, force)
    if source and ":" not in source and not Path(source).exists():  # before a long fit
        raise InputError(f"{source}: no such file")
    results, chosen = sys.stdout, method_settings(model, settings)
    with running_a_method():
        if load:
            fitted = fitting.load(load, chosen)
        else:
            data = read_examples(flags, train or "")
            fitted = fitting.fit(method or "auto", chosen if method else backbone_for(data.info) | chosen, data, seed)
        if save:
            fitting.save(fitted, save)
            note(f"Saved the fitted method in {save}")
        if not source:
            return
        # With --train the file flags describe the examples; with --load there is only the input.
        own = flags if load else FileFlags()
        reading = ReadOptions(own.encoding, own.separator, own.header, own.sheet)
        given = Columns(names(input_text or own.text) or (), None, input_question or own.question)
        labeller = Labeller(fitted, source, reading, given, extension == ".conll", explain_words)
        columns, rows = labeller.table()
        with replacing(out) if out else nullcontext(results.buffer) as file:
            WRITERS[extension](file, columns, rows)
    note(f"Labelled {labeller.counts['ok']} rows" + (f" in {out}" if out else ""))
    for status in labeller.counts.keys() - {"ok"}:
        note(f"{labeller.counts[status]} rows are left blank ({status}); the first is {labeller.first_place[status]}.")
    raise Exit(1 if labeller.counts.keys() - {"ok", NO_TEXT} else 0)
