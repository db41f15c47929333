"""What one annotator works through, and what the browser may know of each step."""

import random
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from clues_eval.annotation.study import Annotator, Place
from clues_eval.data.items import Item
from clues_eval.data.task import Task
from clues_eval.text.spans import units


class Step(NamedTuple):
    task: Task
    phase: str
    item: Item
    number: int
    total: int

    @property
    def place(self) -> Place:
        return Place(self.task.name, self.phase, self.item.id)

    def view(self) -> dict[str, Any]:
        """What a method would be given. It has no id and no answer."""
        info, query = self.task.info, self.item.query
        return {
            "task": info.name,
            "description": info.description,
            "language": info.language,
            "phase": self.phase,
            "number": self.number,
            "total": self.total,
            "question": query.question,
            "segments": [_pieces(segment) for segment in query.segments],
            "candidates": query.candidates,
            "several": info.max_answers is None,
            "may_be_empty": info.allows_empty or not query.candidates,
        }

    def fault(self, spans: object) -> str | None:
        query, info = self.item.query, self.task.info
        if not isinstance(spans, list) or not all(isinstance(span, str) and span for span in spans):
            return "an answer is a list of strings"
        if any(span not in (query.candidates or query.context) for span in spans):
            return "an answer must be one of the choices, or a span of the text"
        if query.candidates and not (not info.allows_empty) <= len(spans) <= (info.max_answers or len(spans)):
            return "this question takes one of its choices"
        return None


def course(annotator: Annotator, tasks: Mapping[str, Task]) -> list[Step]:
    steps = []
    for task in (tasks[name] for name in annotator.tasks):
        # Each person has an order of their own, with a context's questions kept together.
        contexts = list(dict.fromkeys(item.query.context for item in task.test))
        random.Random(annotator.token).shuffle(contexts)
        rank = {context: index for index, context in enumerate(contexts)}
        test = sorted(task.test, key=lambda item: rank[item.query.context])
        for phase, items in (("train", task.train(annotator.shots, annotator.split)), ("test", test)):
            steps += [Step(task, phase, item, number, len(items)) for number, item in enumerate(items, start=1)]
    return steps


def _pieces(text: str) -> list[str]:
    """Gaps and words in turn. The browser joins them into spans, and so needs no offsets."""
    cuts = [0, *(offset for span in units(text) for offset in span), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
