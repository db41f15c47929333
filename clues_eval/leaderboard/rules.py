"""The official rules. `submit` and `verify` both apply them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import product

from clues_eval.data.official import manifest
from clues_eval.errors import listing
from clues_eval.leaderboard.entry import Declarations
from clues_eval.runner.results import Group, Results
from clues_eval.utils.files import bundled, read_text

SHOTS = (10, 20, 30)
RANKED_BY = 30
SPLITS = (1, 2, 3, 4, 5)
_WEB_ADDRESS = re.compile(r"https?://[^\s/]+\S*")
_REPOSITORY_PATH = re.compile(r"[\w.-]+((/[\w.-]+)+|\.(md|rst|txt|tex|pdf|py|ipynb))(#[\w-]+)?")


def is_web_address(link: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(link))


def violations(results: Results, declared: Declarations, partial: bool = True) -> Iterator[str]:
    """A `partial` entry may leave out 10 or 20 shots as a whole. It is then not ranked."""
    if not results.name.strip() or len(results.name) > 100 or not results.name.isprintable():
        yield "the name must be one line of 1 to 100 characters"
    for option, link in (("--code", declared.code), ("--writeup", declared.writeup)):
        if not is_web_address(link) and not _REPOSITORY_PATH.fullmatch(link):
            yield f"{option} must be an http(s) address or a path in this repository, not {link!r}"
    if "outside-data" in declared.chosen_on and not (declared.outside_labeled or declared.outside_unlabeled):
        yield "settings chosen on outside data count as using it: set --outside-labeled or --outside-unlabeled to yes"
    if not results.tasks:
        yield "there is no task with scores under the default template"
    for task, sheet in results.tasks.items():
        if manifest()["tasks"].get(task, {}).get("data") != sheet.data_hash:
            yield f"{task}: the data hash is not that of an official task; other suites, the starter too, never rank"
        else:
            yield from _grid_faults(results, task, _shots_run(results, task) if partial else SHOTS)


def _shots_run(results: Results, task: str) -> list[int]:
    return [shots for shots in SHOTS if shots == RANKED_BY or Group(task, shots) in results.groups]


def _grid_faults(results: Results, task: str, counts: Sequence[int]) -> Iterator[str]:
    cells = [result.cell[1:4] for result in results.cells if result.cell.task == task]
    # Every seed must cover the whole grid, or a lucky one could be kept for some splits only.
    seeds = sorted({seed for _, _, seed in cells}) or [0]
    wanted = set(product(counts, SPLITS, seeds))
    if missing := sorted(wanted - set(cells)):
        named = listing((f"{shots} shots split {split} seed {seed}" for shots, split, seed in missing), 3)
        yield f"{task}: the grid of 10, 20 and 30 shots on five splits is incomplete; missing: {named}"
    if len(set(cells)) < len(cells) or set(cells) - wanted - set(product([0], [1], seeds)):
        yield f"{task}: some cells are repeated, or are not part of the official grid"


def why_unranked(results: Results, declared: Declarations) -> str | None:
    if declared.contaminated:
        return f"contaminated: {declared.contaminated}"
    for model in _model_names(results):
        for row in csv.DictReader(read_text(bundled("leaderboard") / "contaminated.csv").splitlines()):
            if re.search(row["pattern"], model, re.IGNORECASE):
                return f"contaminated: {model}: {row['reason']}"
    if "test-set" in declared.chosen_on:
        return "settings were chosen on the test set"
    if partial := [task for task in results.tasks if len(_shots_run(results, task)) < len(SHOTS)]:
        return f"it has only some of the shot counts on {', '.join(partial)}"
    return None


def _model_names(results: Results) -> Iterator[str]:
    """An outside adapter may keep its model's name under any setting that sounds like one."""
    for part in ("identity", "settings"):
        values = results.method.get(part)
        for key, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, str) and re.search("model|checkpoint|backbone|encoder", key, re.IGNORECASE):
                yield value
