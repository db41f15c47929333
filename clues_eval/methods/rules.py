from collections.abc import Collection, Sequence
from typing import ClassVar

from clues_eval.methods.base import BuiltIn, EachQuery
from clues_eval.models.spans import Span, whole_occurrences
from clues_eval.types import Example, Kind, Predictor, Query, TaskInfo


class Rules(BuiltIn):
    """For NER, a gazetteer: it finds again the names that the training answers hold."""

    name: ClassVar[str] = "rules"
    kinds: ClassVar[tuple[Kind, ...]] = ("ner",)

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        # Longest first and across types, so that "York" is not also found inside "New York Times".
        entries = sorted({(name, e.query.question) for e in train for name in e.answer}, key=lambda e: (-len(e[0]), e))

        def answer(query: Query) -> Collection[str]:
            taken: list[Span] = []
            found = set()
            for name, question in (entry for entry in entries if entry[0] in query.context):
                for span in whole_occurrences(query.context, name):
                    if all(span == other or span[1] <= other[0] or other[1] <= span[0] for other in taken):
                        taken.append(span)
                        found |= {name} if question == query.question else set()
            return found

        return EachQuery(answer)
