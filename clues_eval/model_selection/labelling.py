"""Labelling a file a batch at a time, so that its size does not matter."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from clues_eval.data.importing.columns import Columns, choose_columns
from clues_eval.data.importing.entities import to_tags
from clues_eval.data.importing.queries import QueryReader
from clues_eval.data.io.formats import open_table
from clues_eval.data.io.records import ReadOptions, Record
from clues_eval.errors import InputError
from clues_eval.model_selection.fitted import Fitted
from clues_eval.model_selection.occlusion import leanings
from clues_eval.protocol import Prediction, Query
from clues_eval.runner.cell import predict
from clues_eval.stats.probabilities import confidence

PREDICTION = "prediction"
LEANS_ON = "leans_on"
_MOST_WORDS = 5
NO_TEXT = "no text"
_BATCH = 512


class Labeller:
    def __init__(
        self, fitted: Fitted, source: str, reading: ReadOptions, given: Columns, as_tags: bool, explain: bool
    ) -> None:
        self.explain = explain
        self.fitted, self.task, self.as_tags = fitted, fitted.task, as_tags
        known = fitted.asking.columns
        reading = replace(reading, names=[*given.names(), *known.names()])
        self.sheet = sheet = open_table(source, reading, entities=self.task.kind == "ner", labelled=False)
        for name in filter(sheet.find, [PREDICTION, *[LEANS_ON] * explain]):
            raise InputError(f"{source}: it has a column {name!r} already; rename it, so that it is not lost")
        if as_tags and explain:
            raise InputError("--explain adds a column, which a .conll file cannot hold")
        if as_tags and not (fitted.asking.tag_types and "tokens" in sheet.columns):
            raise InputError("only an NER task on a file of tokens, such as CoNLL, can be written as .conll")
        # Numbered columns may stand elsewhere once the label's is gone, so only names carry over.
        same = sheet.named and all(map(sheet.find, known.text))
        asked = given.question or (known.question if known.question and sheet.find(known.question) else None)
        columns = choose_columns(
            sheet, self.task.kind, Columns(given.text or (known.text if same else ()), None, asked), labelled=False
        )
        if known.question and not columns.question:
            raise InputError(
                f"{source}: the examples had a column of questions, and this has none; give --input-question"
            )
        columns = replace(columns, question=columns.question if known.question else None)
        self.reader = QueryReader(sheet, self.task.kind, columns, fitted.asking.end_mark)
        self.confidence = "prediction_confidence" if sheet.find("confidence") else "confidence"
        self.counts: Counter[str] = Counter()
        """Rows by status."""
        self.first_place: dict[str, str] = {}

    def table(self) -> tuple[list[str], Iterator[dict[str, Any]]]:
        """The columns, and the rows as they are labelled. The first batch shows whether there is a confidence."""
        rows = self._rows()
        first = list(islice(rows, _BATCH))
        added = [PREDICTION, *([self.confidence] if any(self.confidence in row for row in first) else [])]
        return [*self.sheet.columns, *added, *[LEANS_ON] * self.explain], chain(first, rows)

    def _rows(self) -> Iterator[dict[str, Any]]:
        records = self.sheet.records()
        while batch := list(islice(records, _BATCH)):
            asked = [self._queries(record) for record in batch]
            queries = [query for some in asked for query in some]
            found = iter(predict(self.fitted.predictor, queries) if queries else ())
            for record, some in zip(batch, asked, strict=True):
                answers = list(islice(found, len(some)))
                yield record.values | self._added(record, some, answers) | self._explained(some, answers)

    def _explained(self, queries: Sequence[Query], found: Sequence[Prediction]) -> dict[str, Any]:
        if not (self.explain and found and all(prediction.status == "ok" for prediction in found)):
            return {}
        words = leanings(self.fitted.predictor, self.task, queries, found)[:_MOST_WORDS]
        return {LEANS_ON: [f"{word} ({drop:.3f})" for word, drop in words if round(drop, 3) > 0]}

    def _queries(self, record: Record) -> list[Query]:
        query, asking = self.reader.query(record), self.fitted.asking
        if query is None:
            return []
        if self.task.placeholder and not (self.task.placeholder in query.question and query.candidates):
            raise self.sheet.error(record, f"this task needs candidates, and a question with {self.task.placeholder}")
        single = query.question or asking.question
        questions = [single] if single else list(self.task.entity_types)
        return [
            Query(query.context, question, query.segments, self.task.labels or query.candidates)
            for question in questions
        ]

    def _added(self, record: Record, queries: Sequence[Query], found: Sequence[Prediction]) -> dict[str, Any]:
        status = next(
            (prediction.status for prediction in found if prediction.status != "ok"), "ok" if found else NO_TEXT
        )
        self.counts[status] += 1
        self.first_place.setdefault(status, record.place)
        if status != "ok":  # blank, which an empty answer never is: that is written []
            return {PREDICTION: ["_"] * len(record.values["tokens"]) if self.as_tags else None}
        answers = [
            sorted(p.answer, key=lambda span: (q.context.find(span), span)) for q, p in zip(queries, found, strict=True)
        ]
        if types := self.fitted.asking.tag_types:
            by_type = {
                types.get(q.question) or self.task.entity_types[q.question]: a
                for q, a in zip(queries, answers, strict=True)
            }
            return {PREDICTION: to_tags(record.values["tokens"], by_type) if self.as_tags else by_type}
        one = self.task.max_answers == 1 and not self.task.allows_empty and len(answers[0]) == 1
        sureness = confidence(found[0], self.task)
        added = {} if sureness is None else {self.confidence: round(sureness, 4)}
        return {PREDICTION: answers[0][0] if one else answers[0], **added}
