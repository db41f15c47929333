"""Easy data augmentation (Wei and Zou 2019): each copy of a text has had one of four operations."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from clues_eval.methods.augment import synonyms as sources
from clues_eval.methods.augment.editing import OPERATIONS, Text
from clues_eval.methods.base import BuiltIn
from clues_eval.protocol import Example, TaskInfo
from clues_eval.text.spans import occurrences
from clues_eval.text.words import is_segmented
from clues_eval.utils.files import digest

Rate = Annotated[float, Field(ge=0, le=1)]


class Copy(NamedTuple):
    operation: str
    examples: list[Example]


class Eda(BuiltIn):
    """A rate is the share of a text's words that its operation touches; 0 turns the operation off."""

    replace: Rate = 0.3
    insert: Rate = 0.2
    swap: Rate = 0.1
    delete: Rate = 0.15
    copies: Annotated[int, Field(ge=0, le=1000)] = 9
    synonyms: str | None = None

    name: ClassVar[str] = "eda"

    @model_validator(mode="after")
    def _has_an_operation(self) -> Self:
        if not self.rates:
            raise ValueError("every rate is 0")
        return self

    def model_post_init(self, context: Any) -> None:
        _ = self.own_synonyms  # now, so that a fault shows at once and they travel to workers

    @property
    def rates(self) -> dict[str, float]:
        return {name: rate for name in OPERATIONS if (rate := getattr(self, name))}

    @cached_property
    def own_synonyms(self) -> sources.Synonyms | None:
        return sources.from_path(Path(self.synonyms)) if self.synonyms else None

    def identity(self) -> dict[str, Any]:
        return super().identity() | ({"synonyms": digest(self.own_synonyms)} if self.synonyms else {})

    def copies_of(self, task: TaskInfo, shot: Sequence[Example], seed: int) -> list[Copy]:
        """Of one context with all its questions. They depend on no other shot."""
        query, rates = shot[0].query, self.rates
        needed = self.copies and rates.keys() & {"replace", "insert"}
        synonyms = self.own_synonyms or (sources.for_language(task.language) if needed else {})
        kept = set() if task.labels else {span for e in shot for span in (*e.answer, *e.query.candidates)}
        texts = [
            Text(
                part,
                [place for span in sorted(kept) for place in occurrences(part, span)],
                is_segmented(task),
                synonyms,
            )
            for part in query.segments
        ]
        draw = random.Random(ascii([seed, query.context]))
        order, copies = draw.sample(list(rates), len(rates)), []
        for number in range(self.copies):
            name = order[number % len(order)]
            segments = tuple(OPERATIONS[name](text, rates[name], draw) for text in texts)
            context = "\n".join(segments)
            copies.append(
                Copy(name, [replace(e, query=replace(e.query, context=context, segments=segments)) for e in shot])
            )
        return copies
