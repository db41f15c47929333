"""Label tasks: several cheap opinions, each weighted by how it does on examples that it has not seen."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn.functional import normalize

from clues_eval.methods.auto.heads import Scaler, most_probable
from clues_eval.methods.auto.looks import Backbone, at_depths
from clues_eval.methods.auto.passages import MIDDLE, Tokens, asking_of
from clues_eval.methods.finetune.cloze import filling, label_word
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.spans import is_unspaced
from clues_eval.text.templates import MASK, Piece, fluent, render
from clues_eval.text.tokens import shorten, widened
from clues_eval.utils.progress import track

_TEMPLATES = 3
_TOPIC_PROMPTS = {
    "en": [(" Category: ", "."), (" This is about ", ".")],
    "zh": [("类别：", "。"), ("这是关于", "的。")],
}
_IN_ANY_LANGUAGE = [(" (", ")")]
_RIDGE = 0.5
_VARIANCE = 0.1
_TRUST = {"templates": 0.5, "topic prompts": 0.3, "label counts": 0.2, "gap": 0.5, "text": 0.5, "spelling": 0.5}
"""Each opinion's weight before any example."""


class LabelBlend:
    """Its columns are the task's labels, and then "" for the empty set if the task allows that."""

    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.items_cut = backbone, task, 0
        self.names = [*task.labels, *[""] * task.allows_empty]
        self.words = tuple(label_word(task, name) for name in self.names)
        self.gap = min(len(backbone.filler(word)) for word in self.words)
        self.compares = bool(train) and "similarity" not in without
        queries = [example.query for example in train]
        marked = [[name in (example.answer or {""}) for name in self.names] for example in train]
        self.gold = torch.tensor(marked).reshape(len(train), len(self.names)).float()
        shares = normalize(self.gold, p=1)
        # With no example, the bias towards a label word is read from a text that says nothing.
        fillers, *vectors = self._read(queries or [Query("N/A", "", ("N/A",) * (1 + (task.kind == "pair")))])
        self.bias = fillers.mean(0) * ("calibration" not in without)
        opinions = [*(fillers - self.bias)[: len(train)].unbind(1), (self.gold.sum(0) - self.gold + 1).log()]
        if self.compares:
            opinions += self._fit_similarities(queries, vectors, shares)
        stacked, prior = torch.stack(opinions, 2), torch.tensor(list(_TRUST.values()))[: len(opinions)]
        self.weights = most_probable(lambda w: -((stacked @ w).log_softmax(1) * shares).sum(), prior, _VARIANCE)
        self.left_out = stacked @ self.weights
        """The training examples' logits, each from the others."""

    def _fit_similarities(
        self, queries: Sequence[Query], vectors: Sequence[torch.Tensor], shares: torch.Tensor
    ) -> list[torch.Tensor]:
        """Kernel ridge regression, whose leave-one-out predictions have a closed form.

        Each label's name is one more example of it, so a label that no example has can still be found.
        """
        named = [] if self.task.kind == "pair" else [Query(word, queries[0].question) for word in self.words]
        self.scalers = [Scaler(some) for some in vectors]
        self.spelling = TfidfVectorizer(analyzer=_letter_runs, sublinear_tf=True).fit([*queries, *named])
        self.known = self._features(queries, vectors)
        if named:
            # Names are unlike texts, so they are centred on their own mean.
            centred = [s - s.mean(0) + scale.mean for s, scale in zip(self._read(named)[1:], self.scalers, strict=True)]
            self.known = [torch.cat(both) for both in zip(self.known, self._features(named, centred), strict=True)]
        targets = torch.cat([shares, torch.eye(len(self.names))[: len(named)]]) - 1 / len(self.names)
        targets = targets * max(5.0, 3.2 * math.log(len(self.names)))  # more rivals need a wider margin
        inverses = [torch.linalg.inv(rows @ rows.T + _RIDGE * torch.eye(len(rows))) for rows in self.known]
        self.duals = [inverse @ targets for inverse in inverses]
        return [(targets - inverse @ targets / inverse.diag()[:, None])[: len(queries)] for inverse in inverses]

    def _features(self, queries: Sequence[Query], vectors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        dense = [normalize(scale(some)) for scale, some in zip(self.scalers, vectors, strict=True)]
        return [*dense, torch.tensor(self.spelling.transform(queries).toarray()).float()]

    def logits(self, queries: Sequence[Query]) -> torch.Tensor:
        fillers, *vectors = self._read(queries)
        opinions = [*(fillers - self.bias).unbind(1), (self.gold.sum(0) + 1).log().expand(len(queries), -1)]
        if self.compares:
            parts = zip(self._features(queries, vectors), self.known, self.duals, strict=True)
            opinions += [rows @ known.T @ dual for rows, known, dual in parts]
        return torch.stack(opinions, 2) @ self.weights

    def _read(self, queries: Sequence[Query]) -> list[torch.Tensor]:
        """How well the labels fill the templates and the topic prompts; the gaps' vectors; the text's."""
        rows = [self.backbone.keep(_look, *self._prompts(query), self.words) for query in track(queries, "reading")]
        return [torch.stack(column) for column in zip(*rows, strict=True)]

    def _prompts(self, query: Query) -> tuple[Tokens, tuple[Tokens, ...], tuple[Tokens, ...]]:
        task, tokenizer, gap = self.task, self.backbone.tokenizer, self.gap
        own: list[Tokens] = []
        topical: list[Tokens] = []
        if task.kind == "pair":  # the gap stands between the texts, so there is no trunk to share
            text = widened(tokenizer.encode(fluent(render(task, query, "cloze"))), gap)
        else:
            text = tokenizer.encode(fluent([Piece(query.context.strip(), "context"), Piece(" A")])[:1])
            wordings = [replace(task, templates=(template,)) for template in task.templates[:_TEMPLATES]] or [task]
            own = [tuple(widened(asking_of(self.backbone, wording, query), gap)) for wording in wordings]
            for before, after in _TOPIC_PROMPTS.get(task.language[:2], _IN_ANY_LANGUAGE):
                topical.append(tuple(widened(tokenizer.encode([Piece(before), MASK, Piece(after)]), gap)))
        room = self.backbone.room - max(map(len, own + topical), default=0)
        self.items_cut += len(text) > room
        return tuple(shorten(text, room)), tuple(own), tuple(topical)

    def facts(self) -> dict[str, Any]:
        trust = dict(zip(_TRUST, (round(weight, 2) for weight in self.weights.tolist()), strict=False))
        return self.backbone.facts(self.weights, *(self.duals if self.compares else ())) | {"trust": trust}


def _letter_runs(query: Query) -> list[str]:
    text = f" {' '.join(query.context.casefold().split())} "
    sizes = (1, 2) if any(map(is_unspaced, text)) else (3, 4, 5)
    return [text[start : start + size] for size in sizes for start in range(len(text) - size + 1)] or [text]


def _look(
    backbone: Backbone, text: Tokens, own: tuple[Tokens, ...], topical: tuple[Tokens, ...], words: tuple[str, ...]
) -> tuple[torch.Tensor, ...]:
    prompts = len(own + topical) or 1
    look = backbone.look(text, own + topical or ((),))
    fillers = [backbone.filler(word) for word in words]
    scores = torch.stack(
        [
            torch.stack([filling(gap, ids) for ids in fillers])
            for gap in backbone.word_scores(look.gaps[-1]).chunk(prompts)
        ]
    )
    by_topic = scores[len(own) :].mean(0) if topical else torch.zeros_like(scores[0])
    gaps = torch.cat([gap.mean(0) for gap in at_depths(look.gaps, 0.875, 1).chunk(prompts)])
    return (
        torch.stack([scores[: len(own) or 1].mean(0), by_topic]),
        gaps,
        at_depths(look.states, *MIDDLE)[-len(text) :].mean(0),
    )
