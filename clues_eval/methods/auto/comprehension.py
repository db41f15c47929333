"""Reading comprehension: a query with candidates is ranked, and one without is answered with a span."""

from collections.abc import Collection, Sequence
from typing import Any

from clues_eval.methods.auto.candidates import CandidateRanker
from clues_eval.methods.auto.extraction import Extractor
from clues_eval.methods.auto.looks import Backbone
from clues_eval.methods.auto.passages import asking_of
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.utils.progress import track


class Comprehension:
    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.items_cut = backbone, task, 0
        spans = [example for example in train if not example.query.candidates]
        self.ranker = CandidateRanker(backbone, task, [e for e in train if e.query.candidates], without)
        self.extractor = Extractor(backbone, task, spans, without) if spans else None

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        self.items_cut = 0
        return [self._answer(query) for query in track(queries, "predicting")]

    def _answer(self, query: Query) -> Prediction:
        reader = self.ranker if query.candidates else self.extractor
        if reader is None:
            raise ValueError("auto learns from examples where a span begins and ends; at 0 shots use prompt-ft or icl")
        tokens = len(self.backbone.tokenizer.ids(query.context)) + len(asking_of(self.backbone, self.task, query))
        self.items_cut += tokens > self.backbone.room
        return reader.answer(query)

    def facts(self) -> dict[str, Any]:
        readers: list[CandidateRanker | Extractor] = [self.ranker, self.extractor] if self.extractor else [self.ranker]
        notes = {"items_cut": self.items_cut, "examples_skipped": sum(reader.skipped for reader in readers)}
        return self.backbone.facts(*(reader.weights for reader in readers)) | notes
