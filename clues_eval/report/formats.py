"""A document as text: for the terminal, JSON, CSV and Markdown."""

import csv
import io
import json
import re
import shutil
from collections.abc import Callable
from typing import Any

from clues_eval.report.latex import to_latex
from clues_eval.report.table import Document, Table, Value, one_line

_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#!]")
_UNWRAPPED = 400


def to_terminal(document: Document, styled: bool = False) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    width = shutil.get_terminal_size().columns if styled else _UNWRAPPED
    buffer = io.StringIO()
    console = Console(file=buffer, width=width, force_terminal=styled, highlight=False)
    for table in document.tables:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for name, numeric in zip(table.columns, table.numeric, strict=True):
            grid.add_column(Text(one_line(name)), justify="right" if numeric else "left", overflow="fold")
        for row in table.rows:
            cells = [Text(one_line(value.text), "bold" if value.strong else "") for value in row.values]
            for cell, value in zip(cells, row.values, strict=True):
                cell.append(f"\n{one_line(value.detail)}" if value.detail else "", "dim not bold")
            grid.add_row(*cells, style="italic" if row.role == "baseline" else "")
        console.print(Text(one_line(table.title), "bold"), grid if table.rows else Text("(none)"))
        for note in table.notes:
            console.print(Text(one_line(note), "dim"), width=min(width, 110))
        console.print()
    return "".join(line.rstrip() + "\n" for line in buffer.getvalue().rstrip().split("\n"))


def to_json(document: Document) -> str:
    return json.dumps(document.data, indent=2, allow_nan=False) + "\n"


def spreadsheet_safe(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def to_csv(document: Document) -> str:
    buffer = io.StringIO()
    columns = list(dict.fromkeys(name for record in document.records for name in record))
    writer = csv.DictWriter(buffer, columns, lineterminator="\n")
    writer.writeheader()
    for record in document.records:
        writer.writerow({k: round(v, 4) if isinstance(v, float) else spreadsheet_safe(v) for k, v in record.items()})
    return buffer.getvalue()


def to_markdown(document: Document) -> str:
    blocks = [f"# {_markdown(document.title)}", _markdown(document.lead)]
    for table in document.tables:
        blocks += [f"## {_markdown(table.title)}", markdown_table(table), *map(_markdown, table.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(table: Table) -> str:
    if not table.rows:
        return "(none)"
    lines = [list(map(_markdown, table.columns)), ["---:" if numeric else "---" for numeric in table.numeric]]
    lines += [[_markdown_value(value) for value in row.values] for row in table.rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_value(value: Value) -> str:
    text = f"**{_markdown(value.text)}**" if value.strong else _markdown(value.text)
    return f"{text} {_markdown(value.detail)}".strip()


def _markdown(text: str) -> str:
    escaped = _MARKDOWN.sub(r"\\\g<0>", one_line(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


FORMATS: dict[str, Callable[[Document], str]] = {
    "table": to_terminal,
    "json": to_json,
    "csv": to_csv,
    "markdown": to_markdown,
    "latex": to_latex,
}
