"""`auto` on reading comprehension: a query with candidates is ranked, and one without is answered with a span."""

from collections.abc import Collection, Sequence
from typing import Any

from clues_eval.backends.batching import chunks
from clues_eval.methods.auto.backbone import Backbone
from clues_eval.methods.auto.candidates import CandidateRanker
from clues_eval.methods.auto.extraction import Extractor
from clues_eval.methods.auto.passages import cloze_suffix
from clues_eval.protocol import Example, Prediction, Query, TaskInfo


class Comprehension:
    """Hands each query to the ranker or to the extractor."""

    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.items_cut = backbone, task, 0
        spans = [example for example in train if not example.query.candidates]
        self.ranker = CandidateRanker(backbone, task, [e for e in train if e.query.candidates], without)
        self.extractor = Extractor(backbone, task, spans, without) if spans else None

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        if self.extractor is None and not all(query.candidates for query in queries):
            raise ValueError("auto learns from examples where a span begins and ends; at 0 shots use prompt-ft or icl")
        self.items_cut = sum(map(self._is_too_long, queries))
        predictions = []
        for chunk in chunks(queries, self.backbone.model.checkpoint):
            ranked = iter(self.ranker.predict([query for query in chunk if query.candidates]))
            extracted = iter(self.extractor.predict([q for q in chunk if not q.candidates]) if self.extractor else [])
            predictions += [next(ranked if query.candidates else extracted) for query in chunk]
        return predictions

    def _is_too_long(self, query: Query) -> bool:
        length = len(self.backbone.tokenizer.ids(query.context)) + len(cloze_suffix(self.backbone, self.task, query))
        return length > self.backbone.max_length

    def facts(self) -> dict[str, Any]:
        readers: list[CandidateRanker | Extractor] = [self.ranker, self.extractor] if self.extractor else [self.ranker]
        notes = {"items_cut": self.items_cut, "examples_skipped": sum(reader.skipped for reader in readers)}
        return self.backbone.facts(*(reader.weights for reader in readers)) | notes
