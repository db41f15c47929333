"""The report of `variance`: where the noise in a score comes from."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from clues_eval.report.board import interval_text
from clues_eval.report.comparison import Rows
from clues_eval.report.notes import caveats_of
from clues_eval.report.runs import group_values
from clues_eval.report.table import BLANK, Document, Table, Value, number, table_of, text
from clues_eval.runner.run import Run
from clues_eval.stats.variance import variance_rows

_FLIPS_SHOWN = 3


def variance_report(runs: Sequence[Run]) -> Document:
    found, named = variance_rows(runs), len(runs) > 1
    noise = _noise_table(found["components"], named, runs)
    tables = [_split_table(found["splits"], named), noise]
    if named:
        tables.append(_size_table(found["components"]))
    if found["templates"]:
        tables.append(_template_table(found["templates"], named))
    if found["flips"]:
        tables.append(_flip_table(found["flips"], runs))
    title = f"Variance of {runs[0].name}" if not named else f"Variance of {len(runs)} runs"
    return Document(title, tables, {"format": 1, **found, "notes": noise.notes}, found["components"])


def _key(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return row["run"], row["task"], row["shots"], row["template"]


def _heading(row: Mapping[str, Any], named: bool) -> dict[str, Value]:
    return {"Run": text(row["run"]) if named else BLANK, **group_values(*_key(row)[1:])}


def _split_table(rows: Rows, named: bool) -> Table:
    groups = [list(group) for _, group in groupby(rows, _key)]
    shown = [_heading(some[0], named) | {f"Split {row['split']}": number(row["s1"]) for row in some} for some in groups]
    return table_of("S1 of each split", shown)


def _noise_table(rows: Rows, named: bool, runs: Sequence[Run]) -> Table:
    shown = [
        {
            **_heading(row, named),
            "Mean": number(row["mean"]),
            "±": number(row["std"]),
            "95% interval": Value(interval_text(row["low"], row["high"]), row["low"]),
            "Splits": number(row["split_share"], ".0f", "%"),
            "Seeds": number(row["seed_share"], ".0f", "%"),
            "Items": number(row["item_share"], ".0f", "%"),
            "Seed ±": number(row["seed_std"]),
            "Split p": number(row["split_p"], ".3f"),
            "Detectable": number(row["detectable"]),
            "Flips": Value(f"{row['flipped_items']}/{row['items']}", row["flipped_items"]),
        }
        for row in rows
    ]
    notes = [
        "The percentages are shares of the mean's variance. They are rough: a few splits can differ widely by chance.",
        "Detectable is the smallest gap to an equally noisy method that this design finds four times in five; "
        "pairing does better where two methods err alike.",
    ]
    if any(row["split_p"] is not None for row in rows):
        notes.append("Split p is the chance that seeds alone would set the splits this far apart (uncorrected).")
    if any(row["seeds"] == 1 for row in rows):
        notes.append("With one seed per split, seed and split variance cannot be told apart: add --seeds 0,1,2.")
    if any(run.method["name"] == "icl" and run.seeds > 1 for run in runs):
        notes.append("For icl the seed sets the order of the demonstrations, so Seeds is the effect of order.")
    if any(row["splits"] == 1 for row in rows):
        notes.append("With one split, the variance between splits is unknown and is left out.")
    return table_of("Where the noise comes from", shown, notes + caveats_of(runs))


def _size_table(rows: Rows) -> Table:
    shown: dict[tuple[str, str, str], dict[str, Value]] = {}
    tasks = list(dict.fromkeys(row["task"] for row in rows))
    shots = {f"{count} shots": BLANK for count in sorted({row["shots"] for row in rows})}
    for row in sorted(rows, key=lambda row: (tasks.index(row["task"]), row["parameters"] or 0)):
        size = number(row["parameters"] / 1e6, ".1f", "M") if row["parameters"] else text("not reported")
        heading = {"Task": _heading(row, True)["Task"], "Run": text(row["run"]), "Parameters": size, **shots}
        shown.setdefault((row["task"], row["template"], row["run"]), heading)[f"{row['shots']} shots"] = number(
            row["std"]
        )
    return table_of("Standard deviation over splits, by model size and shots", list(shown.values()))


def _template_table(rows: Rows, named: bool) -> Table:
    shown = [
        {
            **_heading({**row, "template": "default"}, named),
            "Template": text(row["template"]),
            "Mean": number(row["mean"]),
            "± over templates": number(row["template_std"]),
            "Range": number(row["template_range"]),
        }
        for row in rows
    ]
    note = "This measures sensitivity. Picking the best template from it would be choosing on the test set."
    return table_of("Prompt sensitivity", shown, [note])


def _flip_table(rows: Rows, runs: Sequence[Run]) -> Table:
    contexts = {
        (run.name, task, item.id): item.query.context
        for run in runs
        for task, some in run.items.items()
        for item in some
    }
    shown = []
    for _, group in groupby(rows, _key):
        for row in list(group)[:_FLIPS_SHOWN]:
            answers = [a if isinstance(a, str) else "; ".join(a) or "(none)" for a in row["answers"].values()]
            shown.append(
                {
                    **_heading(row, len(runs) > 1),
                    "Item": text(row["id"]),
                    "Context": text(_clip(contexts[row["run"], row["task"], row["id"]], 36)),
                    "Answer of each split": text(" / ".join(_clip(answer, 14) for answer in answers)),
                }
            )
    note = f"At most {_FLIPS_SHOWN} of each row's flips, the least settled first; --format json lists them all."
    return table_of("Items whose answer flips between splits", shown, [note])


def _clip(value: str, length: int) -> str:
    return value if len(value) <= length else value[: length - 3] + "..."
