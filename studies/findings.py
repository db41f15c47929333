"""Rewrites the tables of docs/findings.md, and the README's table and plot, from the leaderboard's entries."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from clues_eval.data.task import AVERAGE
from clues_eval.leaderboard.folder import LeaderboardFolder
from clues_eval.leaderboard.rules import RANKED_BY, SHOTS
from clues_eval.leaderboard.standings import board_of
from clues_eval.report.board import ALL_SHOTS, Board, System
from clues_eval.report.plots import PLOTS, figure_of
from clues_eval.report.table import BLANK, Table, Value, number, table_of, text
from clues_eval.runs.results import Group
from studies.comparisons import Side, gain, tested, wider
from studies.pages import ROOT, filled

LABELS, SPANS = ("sst2", "mnli"), ("conll03", "wikiann", "squad2", "record")
AUTO, ICL = "auto RoBERTa-Large", "icl SmolLM2-135M"
PROMPT, CLASSIC, AUTHORS = "prompt-ft BERT-Base", "classic-ft BERT-Base", "classic-ft BERT-Base, authors' recipe"
LARGE_PROMPT, LARGE_CLASSIC = "prompt-ft RoBERTa-Large", "classic-ft RoBERTa-Large"
PROBES = ("prompt-ft BERT-Base, probe", "classic-ft BERT-Base, probe")
# Each of ours is followed by the published row that is nearest to it.
SIDE_BY_SIDE = (
    *(AUTO, "LiST"),
    *(LARGE_PROMPT, "RoBERTa-Large PT"),
    *(PROMPT, PROBES[0], "BERT-Base PT"),
    *(LARGE_CLASSIC, "RoBERTa-Large FT"),
    *(CLASSIC, AUTHORS, PROBES[1], "BERT-Base FT"),
    *("classic-ft T5-Small", "T5-Large FT"),
    *(ICL, "GPT-3 (175B) ICL"),
)
HEADLINE = (AUTO, PROMPT, CLASSIC, ICL, "T5-Large FT")


def leaderboard() -> Board:
    return board_of(list(LeaderboardFolder(ROOT / "leaderboard").entries().values()))


def _named(board: Board, names: tuple[str, ...]) -> list[System]:
    return [system for name in names for system in board.systems if system.name == name]


def scores(board: Board, names: tuple[str, ...], in_full: bool) -> Table:
    """At 30 shots, between the humans and the floor. In full, it has deviations and the ceiling."""
    tasks = [*board.floors, *([] if in_full else [AVERAGE])]

    def figure(system: System, task: str) -> Value:
        if not (score := system.scores.get(Group(task, RANKED_BY))):
            return BLANK
        return number(score.mean, suffix=f" ± {score.std:.1f}" if in_full else "")

    def ceiling(task: str) -> float:
        return max(s.scores[group].mean for s in board.systems if (group := Group(task, ALL_SHOTS)) in s.scores)

    def row(name: str, source: str, figures: Mapping[str, Value]) -> dict[str, Value]:
        return {"System": text(name), "Source": text(source), **figures}

    rows = [
        row("Ceiling: all training data", "published", {task: number(ceiling(task)) for task in board.floors}),
        row("Humans", "published", {task: number(board.human(task, RANKED_BY)) for task in tasks}),
        *(row(s.name, s.source, {task: figure(s, task) for task in tasks}) for s in _named(board, names)),
        row("Floor", "measured", {task: number(board.floor(task)) for task in tasks}),
    ]
    return table_of("", rows if in_full else rows[1:])


def tables(board: Board) -> dict[str, Table]:
    entries = {system.name: system.results for system in board.systems}

    def side(name: str, task: str, shots: int = RANKED_BY) -> Side:
        return Side(entries.get(name), task, shots)

    pairs = [
        *((PROMPT, other, task, shots) for other, task, shots in product((AUTHORS, CLASSIC), LABELS, SHOTS)),
        *((LARGE_PROMPT, LARGE_CLASSIC, task, RANKED_BY) for task in LABELS),
    ]
    prompting = [
        ({"Against": other, "Task": task, "Shots": shots}, gain(side(name, task, shots), side(other, task, shots)))
        for name, other, task, shots in pairs
    ]
    more_shots = [
        ({"Entry": name, "Task": task}, gain(side(name, task), side(name, task, SHOTS[0])))
        for name, task in product((PROMPT, CLASSIC, AUTHORS), LABELS)
    ]
    families = {"classic-ft": (LARGE_CLASSIC, CLASSIC), "prompt-ft": (LARGE_PROMPT, PROMPT)}
    size = [
        ({"Family": family, "Task": task}, wider(side(large, task), side(base, task)))
        for (family, (large, base)), task in product(families.items(), LABELS)
    ]
    spans = [
        ({"Entry": name, "Task": task}, gain(side(name, task), side("majority", task)))
        for name, task in product((AUTO, *PROBES), SPANS)
    ]
    humans = [
        ({"Entry": name, "Task": task}, gain(side(name, task), board.humans[Group(task, RANKED_BY)]))
        for name, task in [*product([AUTO], board.floors), *product([LARGE_PROMPT], LABELS)]
    ]
    return {
        "headline": scores(board, HEADLINE, in_full=False),
        "scores": scores(board, SIDE_BY_SIDE, in_full=True),
        "prompting": tested(prompting, "prompting wins", "prompting loses"),
        "shots": tested(more_shots, "they help", "they harm"),
        "size": tested(size, "varies more", "varies less"),
        "spans": tested(spans, "above", "below"),
        "humans": tested(humans, "ahead of humans", "behind humans"),
    }


def pages(board: Board) -> dict[Path, str]:
    found = tables(board)
    return {page: filled(page, found) for page in (ROOT / "README.md", ROOT / "docs/findings.md")}


def headline_plot(board: Board) -> bytes:
    shown = [system for system in board.systems if system.name in HEADLINE or not system.results]
    return figure_of(PLOTS[0], replace(board, systems=shown, only=list(board.floors)), "png")


if __name__ == "__main__":
    current = leaderboard()
    for path, content in pages(current).items():
        path.write_text(content, "utf-8")
    (ROOT / "docs/curves.png").write_bytes(headline_plot(current))
