"""Commands of the leaderboard."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Argument, Exit, Option

from clues_eval.cli.options import AnyFormat, Data, Out, Plots, Tasks, names
from clues_eval.cli.output import show
from clues_eval.data.suite import OFFICIAL, open_suite
from clues_eval.errors import InputError, unknown
from clues_eval.runner.run import load_run
from clues_eval.runner.store import RunFolder
from clues_eval.utils.progress import note

Folder = Annotated[Path | None, Option("--leaderboard", metavar="DIR", help="Default: ./leaderboard.")]
YesOrNo = Literal["yes", "no"] | None
_CHOICES = "One or more of nothing, literature, training-split, outside-data, test-set."


def submit(
    run: Annotated[Path, Argument(metavar="RUN")],
    name: Annotated[str, Option(help="The entry's name in the tables.")],
    code: Annotated[str | None, Option(metavar="URL", help="Required: a link to the code.")] = None,
    writeup: Annotated[str | None, Option(metavar="URL", help="Required: a link to the write-up.")] = None,
    chosen_on: Annotated[str | None, Option(help=f"Required: what settings were chosen on. {_CHOICES}")] = None,
    outside_labeled: Annotated[YesOrNo, Option(help="Required: other labelled data used after pretraining?")] = None,
    outside_unlabeled: Annotated[YesOrNo, Option(help="Required: other unlabelled data used after it?")] = None,
    contaminated: Annotated[str | None, Option(metavar="REASON", help="If the model saw a source data set.")] = None,
    notes: Annotated[str, Option(help="Anything else that a reader should know.")] = "",
    tasks: Tasks = None,
    partial: Annotated[bool, Option("--partial", help="Allow it to lack 10 or 20 shots. It is not ranked.")] = False,
    folder: Folder = None,
    force: Annotated[bool, Option("--force", help="Replace the entry of this name.")] = False,
) -> None:
    """Turn a run into a leaderboard entry."""
    from clues_eval.leaderboard.entry import ChosenOn, Declarations
    from clues_eval.leaderboard.folder import LOCAL, LeaderboardFolder
    from clues_eval.leaderboard.rules import is_web_address, why_unranked

    opened = load_run(run)
    declared: dict[str, Any] = {
        "code": code,
        "writeup": writeup,
        "chosen_on": names(chosen_on),
        "outside_labeled": outside_labeled,
        "outside_unlabeled": outside_unlabeled,
    }
    if absent := [f"--{key.replace('_', '-')}" for key, value in declared.items() if not value]:
        raise InputError(f"the rules ask every entry for {', '.join(absent)}; see clues-eval submit --help")
    for basis in set(declared["chosen_on"]) - set(get_args(ChosenOn)):
        raise unknown("--chosen-on value", basis, get_args(ChosenOn))
    if RunFolder(run).is_swept and "test-set" not in declared["chosen_on"]:
        note(f"{run} is one run of a sweep on the test sets, so its settings count as chosen on them.")
        declared["chosen_on"].append("test-set")
    declarations = Declarations(**declared, contaminated=contaminated, notes=notes)
    path, entry = LeaderboardFolder(folder or LOCAL).submit(opened, name, declarations, names(tasks), force, partial)
    if reason := why_unranked(entry.results, declarations):
        note(f"This entry is shown apart and not ranked: {reason}.")
    for link in dict.fromkeys([declarations.code, declarations.writeup]):
        if not is_web_address(link) and not Path(link.partition("#")[0]).exists():
            note(f"warning: there is no {link} here; add it, or submit again with --force and another link.")
    note(f"Wrote the entry and the tables of {path.parents[1]}; clues-eval leaderboard shows where it stands.")
    print(path)


def verify(
    entries: Annotated[list[str] | None, Argument(metavar="[ENTRY]...", help="Paths or names. Default: all.")] = None,
    folder: Folder = None,
    data: Data = None,
) -> None:
    """Score entries again, and check that the stored tables are current."""
    from clues_eval.leaderboard.folder import LeaderboardFolder
    from clues_eval.leaderboard.verify import file_faults

    board, official_task = LeaderboardFolder.find(folder), cache(open_suite(OFFICIAL, data).task)
    paths = [board.locate(entry) for entry in entries] if entries else board.entry_paths()
    if not paths:
        raise InputError(f"{board.path}: there are no entries to verify in its folder 'entries'")
    failed = False
    for path in paths:
        found = file_faults(path, official_task)
        failed |= bool(found)
        print("\n".join(f"FAIL  {path}: {fault}" for fault in found) or f"ok    {path}")
    for path in () if entries or failed else board.stale_tables():
        failed = True
        print(f"FAIL  {path}: out of date; run clues-eval leaderboard --update")
    raise Exit(1 if failed else 0)


def leaderboard(
    form: AnyFormat = None,
    out: Out = None,
    plots: Plots = None,
    tasks: Annotated[str | None, Option(metavar="A,B", help="Only these tables; `average` is the aggregate.")] = None,
    folder: Folder = None,
    update: Annotated[bool, Option("--update", help="Rewrite the tables stored in the folder.")] = False,
) -> None:
    """Show published and measured results."""
    from clues_eval.leaderboard.folder import LeaderboardFolder
    from clues_eval.leaderboard.standings import board_of, standings

    found = LeaderboardFolder.find(folder)
    if update:
        found.write_tables()
        note(f"Updated the tables in {found.path}")
        return
    board = board_of(list(found.entries().values()), names(tasks))
    show(standings(board), form, out, board, plots)
