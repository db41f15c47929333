"""The text side of a record: the same for a labelled file and for one that is to be labelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clues_eval.data.importing.columns import Columns
from clues_eval.data.io.records import MAX_TEXT, Record, RecordTable, as_text
from clues_eval.data.items import candidates_of
from clues_eval.protocol import Kind, Query
from clues_eval.text.spans import Span, is_unspaced


def joined(tokens: Sequence[Any]) -> tuple[str, list[Span]]:
    """The sentence, and where each token stands in it. Scripts without spaces get none."""
    text, spans = "", []
    for token in map(str, tokens):
        text += "" if not text or (is_unspaced(text[-1]) and is_unspaced(token[:1])) else " "
        spans.append((len(text), len(text) + len(token)))
        text += token
    return text, spans


@dataclass(frozen=True)
class QueryReader:
    table: RecordTable
    kind: Kind
    columns: Columns
    end_mark: str = ""
    """A word that the file appends to each context, and that is no part of it."""

    def query(self, record: Record) -> Query | None:
        """With no labels as candidates yet, and no question unless the file has one. None if a text is missing."""
        values = [record.values.get(column) for column in self.columns.text]
        if len(values) == 1 and isinstance(values[0], list):
            values = values[0] if self.kind == "pair" else [joined(values[0])[0]]
        if any(isinstance(value, list | dict) for value in values) or (self.kind == "pair" and len(values) != 2):
            raise self.table.error(record, f"{', '.join(self.columns.text)} must hold plain text, not {values!r:.60}")
        texts = list(map(as_text, values))
        if self.kind != "pair":
            texts = [" ".join(filter(None, texts)).removesuffix(self.end_mark).strip()]
        question = as_text(record.values.get(self.columns.question or ""))
        if max(map(len, [*texts, question])) > MAX_TEXT:
            raise self.table.error(record, f"a text is over {MAX_TEXT:,} characters long")
        if not all(texts) or (self.columns.question and not question):
            return None
        try:
            candidates = candidates_of(record.values, str(values[0])) if self.kind == "mrc" else ()
        except TypeError as error:
            raise self.table.error(record, error) from None
        return Query("\n".join(texts), question, tuple(texts), candidates)

    def parts(self, record: Record) -> list[str]:
        """The texts that were joined into one, if there were several."""
        several = self.kind != "pair" and len(self.columns.text) > 1
        return [as_text(record.values.get(column)) for column in self.columns.text] if several else []
