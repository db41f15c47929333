"""Extractive answers: the span that masks after the question point at, or nothing where that scores more."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from clues_eval.backends.cache import Tensors
from clues_eval.backends.masked import EncoderOutput, SuffixedText
from clues_eval.methods.auto.backbone import Backbone
from clues_eval.methods.auto.best_set import best_set
from clues_eval.methods.auto.heads import Scaler, fit_map
from clues_eval.methods.auto.passages import (
    Passage,
    Tokens,
    WordStates,
    attention_shares,
    cloze_suffix,
    make_passage,
    pointer_heads,
    word_states,
)
from clues_eval.methods.auto.span_scores import (
    FeatureBlock,
    SpanScorer,
    WordFeatures,
    boundary_features,
    likely_spans,
    shifted,
)
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.alignment import WordSpan
from clues_eval.text.spans import locate_in_words, pretokenize

_MASK_COUNTS = (1, 2, 4)  # one mask alone invites "Yes" or a name; more invite a phrase
_NEARBY_WORDS = 20
_STEM_LENGTH = 5
_ANSWERING_PRIOR = torch.tensor([1.5, 0.8, 0.4, 0.0])
"""The prior weights of `_answering_features` and of a constant."""


class _EncodedQuery(NamedTuple):
    passage: Passage
    question_stems: set[str]
    attention: torch.Tensor
    """(words, masks, heads)"""
    log_probs: torch.Tensor
    """(2, words, masks): the log-probability of each word's first and last token in each mask."""
    states: WordStates

    def stems(self) -> list[str]:
        return [self.passage.text[start:end].casefold()[:_STEM_LENGTH] for start, end in self.passage.words]


@dataclass(frozen=True)
class _PassageRequest:
    text: str
    cloze: Tokens

    def passage(self, backbone: Backbone) -> Passage:
        return make_passage(backbone, self.text, self.cloze, _MASK_COUNTS)

    def texts(self, backbone: Backbone) -> list[SuffixedText]:
        return self.passage(backbone).texts

    def features(self, backbone: Backbone, outputs: Sequence[EncoderOutput]) -> Tensors:
        passage, log_probs = self.passage(backbone), []
        for window, output in zip(passage.windows, outputs, strict=True):
            ends = [[window.tokens[word.first_token].id, window.tokens[word.last_token].id] for word in window.words]
            log_probs.append(output.mask_log_probs.T[torch.tensor(ends, dtype=torch.long).reshape(-1, 2).T])
        by_word = torch.cat(log_probs, 1)[:, passage.chosen]
        return attention_shares(passage, outputs), by_word, *word_states(passage, outputs)


class Extractor:
    """A span scorer over attention, mask probabilities and boundaries, and a logistic model of when to answer."""

    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task = backbone, task
        usable, gold, answers = [], [], []
        for example, encoded in zip(train, self._encode([example.query for example in train]), strict=True):
            places = locate_in_words(encoded.passage.text, encoded.passage.words, sorted(example.answer))
            if places is not None:
                usable.append(encoded)
                gold.append(list(places))
                answers.append(example.answer)
        self.skipped = len(train) - len(usable)
        if not usable:
            raise ValueError("no training answer could be found in its context, so there is nothing to learn from")
        self.heads = None if "pointing" in without else pointer_heads([_head_agreement(one) for one in usable])
        self.scorer = SpanScorer([self._features(one) for one in usable], gold, single=task.max_answers == 1)
        self.weights = self.scorer.weights
        # Without an unanswerable example, nothing says what one looks like.
        self.abstains = self.scorer.single and not all(answers) and "abstaining" not in without
        if self.abstains:
            self._fit_abstaining(usable, answers)

    def _encode(self, queries: Sequence[Query]) -> list[_EncodedQuery]:
        backbone, encoded = self.backbone, []
        requests = [
            _PassageRequest(query.context.strip(), cloze_suffix(backbone, self.task, query)) for query in queries
        ]
        for query, request, features in zip(queries, requests, backbone.features(requests), strict=True):
            question, (attention, log_probs, *states) = query.question.casefold(), features
            stems = {
                question[start:end][:_STEM_LENGTH] for start, end in pretokenize(question) if question[start].isalnum()
            }
            encoded.append(_EncodedQuery(request.passage(backbone), stems, attention, log_probs, WordStates(*states)))
        return encoded

    def _features(self, query: _EncodedQuery) -> WordFeatures:
        in_question = [stem in query.question_stems for stem in query.stems()]
        # With so few answers, the wide blocks may only adjust the boundaries.
        starts, ends, insides = (
            [block._replace(norm=block.norm and block.norm / 2) for block in blocks]
            for blocks in boundary_features(query.passage, query.states, in_question)
        )
        first, last = (query.log_probs - query.log_probs.amax(1, keepdim=True)).clamp(min=-12)
        starts.append(FeatureBlock(first, 1, prior=0.1))
        ends.append(FeatureBlock(last, 1, prior=0.1))
        insides = [insides[0], FeatureBlock(first, 1)]
        if self.heads is not None:
            pointed = (query.attention[:, :, self.heads] + 1e-3).log().mean(2)
            pointed = pointed - pointed.amax(0)
            starts += [FeatureBlock(pointed, 2, prior=0.1), FeatureBlock(shifted(pointed, 1), 2)]
            ends += [FeatureBlock(pointed, 2, prior=0.1), FeatureBlock(shifted(pointed, -1), 2)]
            insides.append(FeatureBlock(pointed, 2, prior=0.1))
        return WordFeatures(starts, ends, insides)

    def _fit_abstaining(self, queries: Sequence[_EncodedQuery], answers: Sequence[frozenset[str]]) -> None:
        """Learn when "this span is right" is likelier than "there is none". A wrong span loses either way."""
        held_out = list(zip(queries, self.scorer.held_out(), strict=True))
        features = torch.stack([_answering_features(*one) for one in held_out])
        self.scale = Scaler(features)
        right = torch.tensor([_best_answer(*one)[0] in answer for one, answer in zip(held_out, answers, strict=True)])
        decisive = right | torch.tensor([not answer for answer in answers])
        rows, targets = (
            torch.nn.functional.pad(self.scale(features), (0, 1), value=1.0)[decisive],
            right[decisive].float(),
        )
        loss = torch.nn.functional.binary_cross_entropy_with_logits
        self.answering_weights = fit_map(lambda w: loss(rows @ w, targets, reduction="sum"), _ANSWERING_PRIOR, 1.0)

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        return [self._answer(query) for query in self._encode(queries)]

    def _answer(self, query: _EncodedQuery) -> Prediction:
        if not query.passage.words:
            return Prediction(status="ok" if self.task.allows_empty else "unparsed")
        probabilities, span_text = self.scorer(self._features(query)), query.passage.span_text
        if not self.scorer.single:
            likely = likely_spans(probabilities, min(0.02, float(probabilities.max()) / 2))
            return Prediction({span_text(*span) for span in best_set(likely, span_text, self.task)})
        if self.abstains:
            weights, bias = self.answering_weights[:-1], self.answering_weights[-1]
            if self.scale(_answering_features(query, probabilities)) @ weights + bias < 0:
                return Prediction()
        return Prediction([_best_answer(query, probabilities)[0]])


def _head_agreement(query: _EncodedQuery) -> torch.Tensor:
    """How much each head attends to the words that the model would put in the masks, leaving out the question's."""
    counted = torch.tensor([stem[0].isalnum() and stem not in query.question_stems for stem in query.stems()]) + 1e-6
    predicted, shares = query.log_probs[0].exp().sum(1) * counted, query.attention.mean(1) * counted[:, None]
    return (predicted / predicted.sum().clamp(min=1e-30)) @ (shares / shares.sum(0).clamp(min=1e-30))


def _best_answer(query: _EncodedQuery, probabilities: torch.Tensor) -> tuple[str, WordSpan]:
    """The likeliest text, summed over its occurrences, and the likeliest of those."""
    spans = likely_spans(probabilities, float(probabilities.max()) / 20)
    texts: dict[str, list[WordSpan]] = {}
    for span in spans:
        texts.setdefault(query.passage.span_text(*span), []).append(span)
    text = max(texts, key=lambda text: sum(spans[span] for span in texts[text]))
    return text, max(texts[text], key=spans.__getitem__)


def _answering_features(query: _EncodedQuery, probabilities: torch.Tensor) -> torch.Tensor:
    """The scorer's negative entropy; the share of the question near its answer; how well the text fills the masks."""
    first, last = _best_answer(query, probabilities)[1]
    near = query.question_stems & set(query.stems()[max(first - _NEARBY_WORDS, 0) : last + _NEARBY_WORDS])
    entropy, overlap = torch.special.entr(probabilities).sum(), len(near) / max(len(query.question_stems), 1)
    return torch.tensor([-entropy, overlap, query.log_probs[0].logsumexp(0).mean()])
