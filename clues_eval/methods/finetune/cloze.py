"""Ranking a closed set of answers by how well each fills a mask."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.choice import choose
from clues_eval.methods.finetune.encoder import EncoderObjective, in_chunks, word_scores
from clues_eval.methods.finetune.training import choice_loss
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.templates import Piece, fluent, render
from clues_eval.text.tokens import CONTROL, Token, Window, masks, shorten, slide, widened

_NOTHING = ""
"""The option "no answer", which no candidate can be."""


def label_word(task: TaskInfo, candidate: str) -> str:
    if candidate == _NOTHING:
        return "none"
    return task.label_words.get(candidate, candidate.replace("_", " ") if task.labels else candidate)


def filling(gap: torch.Tensor, ids: Sequence[int]) -> torch.Tensor:
    """The mean log-probability of these tokens, spread over the masks of a gap that is no longer than they are."""
    return gap[[index * len(gap) // len(ids) for index in range(len(ids))], list(ids)].mean()


class _Lesson(NamedTuple):
    example: Example
    fillers: dict[str, list[int]]


class ClozeObjective(EncoderObjective[_Lesson]):
    """A filler of k tokens scores as their mean log-probability under k masks, as in PET.

    That takes one pass for each distinct length, however many candidates share it. With `one_gap`, all
    fillers share the gap of the shortest.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        task: TaskInfo,
        window: int | None,
        demonstrations: Sequence[Example],
        seed: int,
        one_gap: bool = False,
    ) -> None:
        super().__init__(checkpoint, masked=True, window=window)
        self.task, self.demonstrations = task, demonstrations
        self.may_be_empty = task.allows_empty or task.max_answers is None
        self.seed, self.sampler = seed, random.Random(seed)
        self.one_gap = one_gap
        self.bias: dict[str, float] = {}

    def calibrate(self, queries: Sequence[Query]) -> None:
        """Take away each label's mean score on these texts: the model's liking for the word itself."""
        scores = [prediction.scores or {} for prediction in self.predict(queries)]
        self.bias = {label: fmean(some[label] for some in scores) for label in self.task.labels}

    def _gap_lengths(self, fillers: dict[str, list[int]]) -> list[int]:
        lengths = sorted({len(ids) for ids in fillers.values()})
        return lengths[:1] if self.one_gap else lengths

    def _fillers(self, query: Query) -> dict[str, list[int]]:
        if not query.candidates:
            raise ValueError("a gap is filled by ranking candidates, and this query has none")
        pieces = render(self.task, query, "cloze")
        before = "".join(piece.text for piece in pieces[: [p.field for p in pieces].index("mask")])
        space = " " if before.endswith(" ") else ""
        names = [*query.candidates, *([_NOTHING] if self.may_be_empty else [])]
        fillers = {name: self.tokenizer.ids(space + label_word(self.task, name)) for name in names}
        if self.task.labels and len({tuple(ids) for ids in fillers.values() if ids}) < len(fillers):
            raise ValueError("this model's tokenizer cannot tell the label words apart; change them or the model")
        return {name: ids for name, ids in fillers.items() if ids}

    def _windows(self, query: Query, length: int) -> list[Window]:
        tokens = self._with_masks(query, length)
        parts = [shorten(tokens, self.room)] if self.task.labels else slide(tokens, self.room, "context")
        return [self.tokenizer.framed(part + self._demonstrations(query, self.room - len(part))) for part in parts]

    def _pieces(self, query: Query) -> list[Piece]:
        pieces = render(self.task, query, "cloze")
        return fluent(pieces) if self.mends_seams else pieces

    def _with_masks(self, query: Query, length: int) -> list[Token]:
        return widened(self.tokenizer.encode(self._pieces(query)), length)

    def _demonstrations(self, query: Query, room: int) -> list[Token]:
        """One filled-in example of each label, as in LM-BFF, as far as whole ones fit."""
        # Training draws anew at each step; a test query always gets the same draw.
        draw = self.sampler if self.training else random.Random(ascii([self.seed, query.context]))
        tokens: list[Token] = []
        for label in self.task.labels:
            pool = [e for e in self.demonstrations if label in e.answer and e.query != query]
            if pool:
                pieces = self._pieces(draw.choice(pool).query)
                filled = [Piece(label_word(self.task, label)) if piece.field == "mask" else piece for piece in pieces]
                more = self.tokenizer.encode([Piece(self.tokenizer.pretrained.sep_token or "\n", CONTROL), *filled])
                tokens += more if len(tokens) + len(more) <= room else []
        return tokens

    def _margins(self, asked: Sequence[tuple[Query, dict[str, list[int]]]]) -> list[dict[str, torch.Tensor]]:
        """For each query its fillers' scores, each from the window where it does best."""
        passes = [
            (index, window)
            for index, (query, fillers) in enumerate(asked)
            for length in self._gap_lengths(fillers)
            for window in self._windows(query, length)
        ]
        states = self.states([window for _, window in passes])
        gaps = [state[masks(window)] for (_, window), state in zip(passes, states, strict=True)]
        words = word_scores(self.model, torch.cat(gaps)).split([len(gap) for gap in gaps])
        found: list[dict[str, torch.Tensor]] = [{} for _ in asked]
        for (index, _), scores in zip(passes, words, strict=True):
            for name, ids in asked[index][1].items():
                if self.one_gap or len(ids) == len(scores):
                    score = filling(scores, ids) - self.bias.get(name, 0.0)
                    found[index][name] = torch.maximum(score, found[index].get(name, score))
        return [
            {name: some[name] - some.get(_NOTHING, 0.0) for name in fillers if name != _NOTHING}
            for some, (_, fillers) in zip(found, asked, strict=True)
        ]

    def lessons(self, example: Example) -> list[_Lesson]:
        fillers = self._fillers(example.query)
        teachable = example.answer <= fillers.keys() and (example.answer or self.may_be_empty)
        return [_Lesson(example, fillers)] if teachable else []

    def vocabulary(self, lessons: Sequence[_Lesson]) -> set[int] | None:
        """Among fillers of one length, the sum over the whole vocabulary cancels."""
        lengths = {len(ids) for lesson in lessons for ids in lesson.fillers.values()}
        if len(lengths) > 1 or self.demonstrations:
            return None
        fillers = (ids for lesson in lessons for ids in lesson.fillers.values())
        texts = (self.tokenizer.framed(self._with_masks(lesson.example.query, 1)) for lesson in lessons)
        return {token.id for text in texts for token in text}.union(*fillers)

    def _rivals(self, lesson: _Lesson) -> dict[str, list[int]]:
        """Each length costs a pass, so a step sees the right answer's length and one other at random."""
        if self.one_gap:
            return lesson.fillers
        lengths = {len(ids) for name, ids in lesson.fillers.items() if name in lesson.example.answer or not name}
        if others := sorted({len(ids) for ids in lesson.fillers.values()} - lengths):
            lengths.add(self.sampler.choice(others))
        return {name: ids for name, ids in lesson.fillers.items() if len(ids) in lengths}

    def loss(self, batch: Sequence[_Lesson]) -> torch.Tensor:
        losses = []
        scored = self._margins([(lesson.example.query, self._rivals(lesson)) for lesson in batch])
        for lesson, margins in zip(batch, scored, strict=True):
            gold = [index for index, name in enumerate(margins) if name in lesson.example.answer]
            scores = torch.stack(list(margins.values()))
            losses.append(choice_loss(scores, gold, self.task.max_answers, self.may_be_empty))
        return torch.stack(losses).sum()

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        predictions = []
        for chunk in in_chunks(queries):
            asked = [(query, self._fillers(query)) for query in chunk]
            for (query, fillers), margins in zip(asked, self._margins(asked), strict=True):
                longest = max(self._gap_lengths(fillers), default=1)
                self.notes["items_cut"] += len(self._with_masks(query, longest)) > self.room
                predictions.append(choose({name: margin.item() for name, margin in margins.items()}, self.task))
        return predictions
