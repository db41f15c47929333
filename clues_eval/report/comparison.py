"""The report of `compare`: a paired test of two runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from clues_eval.errors import listing
from clues_eval.report.board import interval_text
from clues_eval.report.runs import group_values, overlap_warnings
from clues_eval.report.table import Document, Table, Value, number, table_of
from clues_eval.runner.evaluate import incomplete_message
from clues_eval.runner.run import Run
from clues_eval.stats.paired import compare_averages, compare_rows

Rows = Sequence[Mapping[str, Any]]


def caveats_of(runs: Sequence[Run]) -> list[str]:
    overlaps = dict.fromkeys(warning for run in runs for warning in overlap_warnings(run))
    return [*overlaps, *(incomplete_message(run) for run in runs if not run.complete)]


def comparison(a: Run, b: Run) -> Document:
    rows, averages = compare_rows(a, b), compare_averages(a, b)
    title = f"A = {a.name}, B = {b.name}"
    tables = [_comparison_table(title, rows, caveats_of([a, b]))]
    tables += [_comparison_table(f"Average of {listing(averages[0]['tasks'])}", averages, [])] if averages else []
    return Document(title, tables, {"format": 1, "a": a.name, "b": b.name, "rows": rows, "aggregate": averages}, rows)


def _comparison_table(title: str, rows: Rows, caveats: Sequence[str]) -> Table:
    shown = [
        {
            **group_values(row["task"], row["shots"], row["template"]),
            "A - B": number(row["difference"], "+.1f"),
            "95% interval": Value(interval_text(row["low"], row["high"]), row["low"]),
            "p": Value("<0.001" if row["p"] < 0.001 else f"{row['p']:.3f}", row["p"]),
            "Splits": number(row["splits"], "d"),
            "A is": Value(row["verdict"], strong=row["verdict"] != "cannot tell"),
        }
        for row in rows
    ]
    notes = [
        f"Paired by split and test item. p has Holm's correction across these {len(rows)} rows, and decides the "
        "last column; the intervals have no correction."
    ]
    if any(row["partial"] for row in rows):
        notes.append("Some rows use only the splits that both runs have. One split speaks for that split alone.")
    return table_of(title, shown, [*notes, *caveats])
