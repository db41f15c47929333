"""Extractive answers: the span that a mask after the question points at, or nothing where that scores more."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch

from clues_eval.methods.auto.expected import best_set
from clues_eval.methods.auto.heads import Scaler, most_probable
from clues_eval.methods.auto.looks import Backbone
from clues_eval.methods.auto.passages import Passage, Tokens, asking_of, edges, passage_of, pointers, pointing
from clues_eval.methods.auto.span_scores import Block, Place, SpanScorer, Words, described, likely, shifted
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.spans import covering, disjoint_places, units
from clues_eval.utils.progress import track

_GAP_LENGTHS = (1, 2, 4)  # one mask alone invites "Yes" or a name; a wider gap invites a phrase
_NEAR = 20
_STEM = 5
_TRUST = torch.tensor([1.5, 0.8, 0.4, 0.0])
"""The weights of `_signs` and a constant, before any example."""


class _Reading(NamedTuple):
    passage: Passage
    asked: set[str]
    """The stems of the question's words."""
    shares: torch.Tensor
    fillers: torch.Tensor
    """(2, words, masks): how well each word's first and last token fill each mask."""
    edges: Sequence[torch.Tensor]

    def stems(self) -> list[str]:
        return [self.passage.text[start:end].casefold()[:_STEM] for start, end in self.passage.words]


class Extractor:
    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task = backbone, task
        readings, gold, answers = [], [], []
        for example in track(train, "reading"):
            reading = self._reading(example.query)
            spans = disjoint_places(reading.passage.text, sorted(example.answer))
            if spans is not None and reading.passage.words:
                readings.append(reading)
                gold.append([place for span in spans if (place := covering(reading.passage.words, span))])
                answers.append(example.answer)
        self.skipped = len(train) - len(readings)
        if not readings:
            raise ValueError("no training answer could be found in its context, so there is nothing to learn from")
        self.heads = None if "pointing" in without else pointers([_agreement(reading) for reading in readings])
        self.scorer = SpanScorer([self._words(one) for one in readings], gold, single=task.max_answers == 1)
        self.weights = self.scorer.weights
        # Without an unanswerable example, nothing says what one looks like.
        self.abstains = self.scorer.single and not all(answers) and "abstaining" not in without
        if self.abstains:
            self._fit_abstaining(readings, answers)

    def _reading(self, query: Query) -> _Reading:
        text, asking = query.context.strip(), asking_of(self.backbone, self.task, query)
        shares, fillers, *ends = self.backbone.keep(_read, text, asking)
        question = query.question.casefold()
        asked = {question[start:end][:_STEM] for start, end in units(question) if question[start].isalnum()}
        return _Reading(passage_of(self.backbone, text, asking, _GAP_LENGTHS), asked, shares, fillers, ends)

    def _words(self, reading: _Reading) -> Words:
        words = described(reading.passage, reading.edges, [stem in reading.asked for stem in reading.stems()])
        # With so few answers, the wide blocks may only adjust the boundaries.
        starts, ends, insides = ([b._replace(length=b.length and b.length / 2) for b in role] for role in words)
        first, last = (reading.fillers - reading.fillers.amax(1, keepdim=True)).clamp(min=-12)
        starts.append(Block(first, 1, prior=0.1))
        ends.append(Block(last, 1, prior=0.1))
        insides = [insides[0], Block(first, 1)]
        if self.heads is not None:
            pointed = (reading.shares[:, :, self.heads] + 1e-3).log().mean(2)
            pointed = pointed - pointed.amax(0)
            starts += [Block(pointed, 2, prior=0.1), Block(shifted(pointed, 1), 2)]
            ends += [Block(pointed, 2, prior=0.1), Block(shifted(pointed, -1), 2)]
            insides.append(Block(pointed, 2, prior=0.1))
        return Words(starts, ends, insides)

    def _fit_abstaining(self, readings: Sequence[_Reading], answers: Sequence[frozenset[str]]) -> None:
        """Answering pays where "this span is right" is likelier than "there is none". A wrong span loses either way."""
        held_out = list(zip(readings, self.scorer.held_out(), strict=True))
        signs = torch.stack([_signs(*one) for one in held_out])
        self.scale = Scaler(signs)
        right = torch.tensor([_best(r, p)[0] in answer for (r, p), answer in zip(held_out, answers, strict=True)])
        telling = right | torch.tensor([not answer for answer in answers])
        rows = torch.nn.functional.pad(self.scale(signs), (0, 1), value=1.0)[telling]
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        self.trust = most_probable(lambda w: loss(rows @ w, right[telling].float(), reduction="sum"), _TRUST, 1.0)

    def answer(self, query: Query) -> Prediction:
        reading = self._reading(query)
        if not reading.passage.words:
            return Prediction(status="ok" if self.task.allows_empty else "unparsed")
        probabilities = self.scorer(self._words(reading))
        if not self.scorer.single:
            least = min(0.02, float(probabilities.max()) / 2)
            return Prediction(best_set(likely(probabilities, least), reading.passage.spelled, self.task))
        if self.abstains and self.scale(_signs(reading, probabilities)) @ self.trust[:-1] + self.trust[-1] < 0:
            return Prediction()
        return Prediction([_best(reading, probabilities)[0]])


def _agreement(reading: _Reading) -> torch.Tensor:
    telling = torch.tensor([stem[0].isalnum() and stem not in reading.asked for stem in reading.stems()]) + 1e-6
    written, shares = reading.fillers[0].exp().sum(1) * telling, reading.shares.mean(1) * telling[:, None]
    return (written / written.sum().clamp(min=1e-30)) @ (shares / shares.sum(0).clamp(min=1e-30))


def _best(reading: _Reading, probabilities: torch.Tensor) -> tuple[str, Place]:
    """The likeliest text, summed over the places where it stands, and the likeliest of those."""
    places = likely(probabilities, float(probabilities.max()) / 20)
    texts: dict[str, list[Place]] = {}
    for place in places:
        texts.setdefault(reading.passage.spelled(*place), []).append(place)
    text = max(texts, key=lambda text: sum(places[place] for place in texts[text]))
    return text, max(texts[text], key=places.__getitem__)


def _signs(reading: _Reading, probabilities: torch.Tensor) -> torch.Tensor:
    """How sure the scorer is; how much of the question stands near its answer; how well the text fills the gap."""
    first, last = _best(reading, probabilities)[1]
    near = reading.asked & set(reading.stems()[max(first - _NEAR, 0) : last + _NEAR])
    sureness = -torch.special.entr(probabilities).sum()
    return torch.tensor([sureness, len(near) / max(len(reading.asked), 1), reading.fillers[0].logsumexp(0).mean()])


def _read(backbone: Backbone, text: str, asking: Tokens) -> tuple[torch.Tensor, ...]:
    passage = passage_of(backbone, text, asking, _GAP_LENGTHS)
    looks, fillers = passage.looks(backbone), []
    for view, look in looks:
        ends = [[view.window[w.first_token].id for w in view.words], [view.window[w.last_token].id for w in view.words]]
        fillers.append(backbone.word_scores(look.gaps[-1]).T[torch.tensor(ends, dtype=torch.long)])
    return pointing(passage, looks), torch.cat(fillers, 1)[:, passage.chosen], *edges(passage, looks)
