"""Ranking a passage's own candidates for a gap."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch

from clues_eval.methods.auto.heads import most_probable
from clues_eval.methods.auto.looks import Backbone
from clues_eval.methods.auto.passages import Tokens, asking_of, passage_of, pointers, pointing
from clues_eval.methods.choice import choose
from clues_eval.methods.finetune.training import choice_loss
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.spans import covering, occurrences, units, whole_occurrences
from clues_eval.utils.progress import track

_WIDEST_GAP = 4  # a longer candidate is scored by its two ends
_STEM = 5
_VARIANCE = 0.1
# A passage names one thing in several ways. The best of its names speaks for the thing; other features pick the name.
# Each feature has its weight before any example, and how far examples may move it.
_FEATURES = {
    "the thing's likelihood": (0.5, 0.3),
    "this name's, below that": (0.1, 0.3),
    "attention to the thing": (0.7, 0.5),
    "to this name, below that": (0.2, 0.5),
    "it is the first name": (1.5, 2),
    "it is the longest name": (0.5, 2),
    "the thing's mentions": (-1, 1),
    "the question holds this name": (-0.5, 1),
    "the question names the thing": (-1.5, 1),
    "a constant, against no answer": (5, 10),
}


class _Evidence(NamedTuple):
    likelihood: torch.Tensor
    """(candidates)"""
    attention: torch.Tensor
    """(candidates, heads)"""


class CandidateRanker:
    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.aliases = backbone, task, "aliases" not in without
        taught = [e for e in train if e.answer <= set(e.query.candidates) and (e.answer or task.allows_empty)]
        self.skipped = len(train) - len(taught)
        seen = [self._evidence(example.query) for example in track(taught, "reading")]
        agreements = [one.likelihood.softmax(0) @ (one.attention / (one.attention.sum(0) + 1e-6)) for one in seen]
        self.heads = pointers(agreements) if seen and "pointing" not in without else None
        prior, freedom = torch.tensor(list(_FEATURES.values())).T
        lessons = [
            (self._rows(e.query, one), [n for n, name in enumerate(e.query.candidates) if name in e.answer])
            for e, one in zip(taught, seen, strict=True)
        ]

        def loss(steps: torch.Tensor) -> torch.Tensor:
            weights = prior + freedom * steps
            losses = (choice_loss(rows @ weights, gold, task.max_answers, task.allows_empty) for rows, gold in lessons)
            return sum(losses, torch.zeros(()))

        self.weights = prior + freedom * most_probable(loss, torch.zeros_like(prior), _VARIANCE)

    def _evidence(self, query: Query) -> _Evidence:
        asking = asking_of(self.backbone, self.task, query)
        return _Evidence(*self.backbone.keep(_read, query.context.strip(), asking, query.candidates))

    def _rows(self, query: Query, evidence: _Evidence) -> torch.Tensor:
        names = query.candidates
        stems = [{name[start:end].casefold()[:_STEM] for start, end in _words(name)} or {name} for name in names]
        same = torch.tensor([[a <= b or b <= a for a in stems] for b in stems])
        same = same if self.aliases else torch.eye(len(names), dtype=torch.bool)

        def best(values: torch.Tensor) -> torch.Tensor:
            return values.masked_fill(~same, -torch.inf).amax(1)

        likelihood = evidence.likelihood
        attention = (
            (evidence.attention[:, self.heads] + 1e-3).log().mean(1) if self.heads is not None else 0 * likelihood
        )
        places = [occurrences(query.context, name) for name in names]
        early = torch.tensor([-float(found[0][0] if found else len(query.context)) for found in places])
        size = torch.tensor([float(len(name)) for name in names])
        mentions = torch.tensor([float(len(found)) for found in places]).log1p()
        repeated = torch.tensor([float(bool(whole_occurrences(query.question, name))) for name in names])
        columns = [best(likelihood), likelihood - best(likelihood), best(attention), attention - best(attention)]
        columns += [early == best(early), size == best(size), best(mentions), repeated, best(repeated)]
        return torch.stack([*columns, torch.ones(len(names))], 1)

    def answer(self, query: Query) -> Prediction:
        margins = self._rows(query, self._evidence(query)) @ self.weights
        return choose(dict(zip(query.candidates, margins.tolist(), strict=True)), self.task)


def _words(name: str) -> list[tuple[int, int]]:
    return [(start, end) for start, end in units(name) if re.match(r"\w", name[start:end])]


def _read(backbone: Backbone, text: str, asking: Tokens, names: tuple[str, ...]) -> tuple[torch.Tensor, ...]:
    fillers = [backbone.filler(name) for name in names]
    fillers = [ids if len(ids) <= _WIDEST_GAP else [*ids[:2], *ids[-2:]] for ids in fillers]
    lengths = sorted({1, *map(len, fillers)})
    passage = passage_of(backbone, text, asking, lengths)
    looks = passage.looks(backbone)
    by_window = []
    for _, look in looks:
        scores = backbone.word_scores(look.gaps[-1])
        gaps = dict(zip(lengths, scores.split(lengths), strict=True))
        # As in PET, the mean under a gap of its own length; and its best token in any gap, which forgives spelling.
        fitting = torch.stack([gaps[len(ids)][range(len(ids)), ids].mean() for ids in fillers])
        anywhere = torch.stack([scores[:, ids].logsumexp((0, 1)) for ids in fillers])
        by_window.append(0.6 * fitting + 0.4 * anywhere)
    shares = pointing(passage, looks).mean(1)
    mentioned = torch.zeros(len(names), len(shares), device=shares.device)
    for row, name in zip(mentioned, names, strict=True):
        for first, last in filter(None, (covering(passage.words, span) for span in occurrences(text, name))):
            row[first : last + 1] = 1
    return torch.stack(by_window).amax(0), mentioned @ shares
