"""A task with its data, and what can be read off that data without any method."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Literal, NamedTuple

from clues_eval.data.items import Item
from clues_eval.errors import InputError, listing, unknown
from clues_eval.metrics import item_s1
from clues_eval.protocol import Prediction, TaskInfo
from clues_eval.utils.files import digest

DEFAULT_TEMPLATE = "default"
HEAVY_OVERLAP = 0.25
AVERAGE = "average"
"""Stands in tables for the mean over tasks."""


class Floor(NamedTuple):
    """The best score to be had without reading the context, and how it is had."""

    score: float
    strategy: str


@dataclass(frozen=True)
class Task:
    info: TaskInfo
    test: tuple[Item, ...]
    training_sets: Mapping[tuple[int, int], tuple[Item, ...]]
    """By (shots, split)."""
    human: Mapping[int, float] = field(default_factory=dict)
    """The human baseline, by shots."""

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def shots(self) -> list[int]:
        return sorted({shots for shots, _ in self.training_sets})

    def size(self, shots: int | Literal["all"]) -> int:
        return max(self.shots, default=0) if shots == "all" else shots

    def splits(self, shots: int) -> list[int]:
        """With no examples the splits cannot differ, so 0 shots has one."""
        if shots == 0:
            return [1]
        if shots not in self.shots:
            raise InputError(f"{self.name} has no {shots}-shot training sets, only {listing([0, *self.shots])}")
        return sorted(split for size, split in self.training_sets if size == shots)

    def train(self, shots: int, split: int) -> tuple[Item, ...]:
        if shots == 0:
            return ()
        if split not in self.splits(shots):
            raise InputError(f"{self.name} has no split {split}, only {listing(self.splits(shots))}")
        return self.training_sets[shots, split]

    def overlap(self, shots: int) -> float:
        """The share of their contexts that two splits have in common, on average."""
        sets = [{item.query.context for item in self.train(shots, split)} for split in self.splits(shots)]
        return fmean([len(a & b) / max(len(a), 1) for a, b in combinations(sets, 2)] or [0.0])

    @property
    def template_names(self) -> list[str]:
        return [template.name for template in self.info.templates] or [DEFAULT_TEMPLATE]

    def info_for(self, template: str) -> TaskInfo:
        """The default cell sees all templates; a named one sees its own alone."""
        if template == DEFAULT_TEMPLATE:
            return self.info
        if template not in self.template_names:
            raise unknown(f"{self.name} template", template, self.template_names)
        return replace(self.info, templates=(self.info.templates[self.template_names.index(template)],))

    @cached_property
    def data_hash(self) -> str:
        """Of the content, so that it does not depend on where or how the files were saved."""
        sets = {(0, 0): self.test, **self.training_sets}
        return digest([[key, [item.to_row() for item in sets[key]]] for key in sorted(sets)])

    @cached_property
    def floor(self) -> Floor:
        floors = [Floor(self._mean_score([]), "always empty")] if self.info.allows_empty else []
        floors += [Floor(self._mean_score([label]), "majority label") for label in self.info.labels]
        if not self.info.labels and all(item.query.candidates for item in self.test):
            chances = (
                fmean(item_s1(Prediction([name]), item.gold) for name in item.query.candidates) for item in self.test
            )
            floors.append(Floor(100 * fmean(chances), "random candidate"))
        return max(floors, default=Floor(0.0, "always empty"))

    def _mean_score(self, answer: list[str]) -> float:
        return 100 * fmean(item_s1(Prediction(answer), item.gold) for item in self.test)


def text_key(text: str) -> str:
    """Texts that differ only in case or spacing are one text."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def clusters(items: Sequence[Item]) -> list[int]:
    """Items that share a context are not independent, so they share a number."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(item.query.context, len(numbers)) for item in items]


def unlocated(items: Sequence[Item]) -> list[Item]:
    """Items with an answer that is neither a candidate nor a substring of the context."""
    return [
        item
        for item in items
        if any(span not in (item.query.candidates or item.query.context) for span in item.gold[0])
    ]
