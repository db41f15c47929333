"""Methods that learn next to nothing. A score means little until it beats them."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from typing import ClassVar

from clues_eval.methods.base import BuiltIn, EachQuery
from clues_eval.protocol import Example, Predictor, Query, TaskInfo


class Empty(BuiltIn):
    """Always the empty set."""

    name: ClassVar[str] = "empty"

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        return EachQuery(lambda query: [])


class Majority(BuiltIn):
    """The commonest training answer; among a passage's own candidates, the one it mentions most."""

    name: ClassVar[str] = "majority"

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        def answer(query: Query) -> Collection[str]:
            if query.candidates and not task.labels:
                return [max(query.candidates, key=query.context.count)]
            same_question = [example for example in train if example.query.question == query.question]
            counts = Counter(example.answer for example in same_question or train)
            return counts.most_common(1)[0][0] if counts else task.labels[:1]

        return EachQuery(answer)


class Random(BuiltIn):
    """A random candidate; where there are none, one random word or, half the time if allowed, nothing."""

    name: ClassVar[str] = "random"

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        split = random.Random("".join(example.query.context for example in train).encode(errors="replace")).random()

        def answer(query: Query) -> Collection[str]:
            # Seeded by the query, so that the draw does not depend on the queries around it.
            draw = random.Random(ascii([seed, split, query.context, query.question]))
            if not query.candidates and task.allows_empty and draw.random() < 0.5:
                return []
            return [draw.choice(query.candidates or query.context.split() or [""])]

        return EachQuery(answer)
