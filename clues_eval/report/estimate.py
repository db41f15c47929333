"""The table of `run --dry-run`: the requests, tokens and cost that a grid would need."""

from collections.abc import Mapping, Sequence
from typing import Any

from clues_eval.methods.icl.estimate import UsageEstimate
from clues_eval.report.table import BLANK, Document, number, table_of, text
from clues_eval.runner.cell import Cell

_COUNTS = {
    "cells": "Cells",
    "queries": "Queries",
    "requests": "Requests",
    "cached_replies": "Cached",
    "prompt_tokens": "Prompt tokens",
    "completion_tokens": "Reply tokens",
}
_HOSTED = (
    "Cached replies cost nothing. A server's tokens are estimated, at four bytes each, and replies are taken to be as "
    "long as the demonstrations' answers; a model that reasons first writes far more. With batch=true, the cost is "
    "at half price."
)


def estimate_report(queries: Mapping[Cell, int], estimates: Mapping[Cell, UsageEstimate]) -> Document:
    """Sum the cells' estimates by task. `queries` has the number of test queries of every cell."""
    tasks = dict.fromkeys(cell.task for cell in queries)
    groups = {task: [cell for cell in queries if cell.task == task] for task in tasks}
    records = [_record(task, cells, queries, estimates) for task, cells in [*groups.items(), ("total", list(queries))]]
    rows = [
        {"Task": text(record["task"])}
        | {title: number(record[name], ",d") if name in record else BLANK for name, title in _COUNTS.items()}
        | {"Cost": number(record.get("cost"), ",.4f")}
        for record in records
    ]
    table = table_of(
        "Dry run: nothing was fitted, sent or written", rows, [_HOSTED] if "requests" in records[0] else []
    )
    return Document(table.title, [table], {"format": 1, "tasks": records[:-1], "total": records[-1]}, records)


def _record(
    task: str, cells: Sequence[Cell], queries: Mapping[Cell, int], estimates: Mapping[Cell, UsageEstimate]
) -> dict[str, Any]:
    record: dict[str, Any] = {"task": task, "cells": len(cells), "queries": sum(queries[cell] for cell in cells)}
    for name in UsageEstimate._fields[:-1]:
        values = [getattr(estimates[cell], name) for cell in cells if cell in estimates]
        record |= {name: sum(values)} if values and None not in values else {}
    return record
