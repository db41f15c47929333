"""Easy data augmentation (EDA; Wei and Zou 2019), which alters each copy of a text by one of four operations."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from clues_eval.methods.augment.editing import OPERATIONS, EditableText
from clues_eval.methods.augment.synonyms import Synonyms, default_synonyms, read_synonyms
from clues_eval.methods.base import BuiltIn
from clues_eval.protocol import Example, TaskInfo
from clues_eval.text.spans import occurrences
from clues_eval.text.words import is_segmented
from clues_eval.utils.files import digest

Rate = Annotated[float, Field(ge=0, le=1)]


class AugmentedShot(NamedTuple):
    """An altered copy of one context with its questions, and the name of the operation that made it."""

    operation: str
    examples: list[Example]


class Eda(BuiltIn):
    """Makes altered copies of examples. Each rate is the share of words that an operation touches; 0 turns it off."""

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
        _ = self.own_synonyms  # read now, so that a fault shows at once and workers get them with the method

    @property
    def rates(self) -> dict[str, float]:
        return {name: rate for name in OPERATIONS if (rate := getattr(self, name))}

    @cached_property
    def own_synonyms(self) -> Synonyms | None:
        return read_synonyms(Path(self.synonyms)) if self.synonyms else None

    def identity(self) -> dict[str, Any]:
        return super().identity() | ({"synonyms": digest(self.own_synonyms)} if self.synonyms else {})

    def copies_of(self, task: TaskInfo, shot: Sequence[Example], seed: int) -> list[AugmentedShot]:
        """Make the copies of one shot, a context with all its questions. Answers and candidates stay unchanged."""
        query, rates = shot[0].query, self.rates
        needed = self.copies and rates.keys() & {"replace", "insert"}
        synonyms = self.own_synonyms or (default_synonyms(task.language) if needed else {})
        protected = set() if task.labels else {span for e in shot for span in (*e.answer, *e.query.candidates)}
        texts = [
            EditableText(
                part,
                [found for span in sorted(protected) for found in occurrences(part, span)],
                is_segmented(task),
                synonyms,
            )
            for part in query.segments
        ]
        rng = random.Random(ascii([seed, query.context]))
        order, copies = rng.sample(list(rates), len(rates)), []
        for number in range(self.copies):
            name = order[number % len(order)]
            segments = tuple(OPERATIONS[name](text, rates[name], rng) for text in texts)
            context = "\n".join(segments)
            copies.append(
                AugmentedShot(
                    name, [replace(e, query=replace(e.query, context=context, segments=segments)) for e in shot]
                )
            )
        return copies
