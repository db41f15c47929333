"""Ranking a closed set of answers by how well each fills the mask of a cloze."""

import random
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import torch

from clues_eval.backends.batching import chunks
from clues_eval.backends.masked import MaskedLM
from clues_eval.backends.packing import encoder_input
from clues_eval.methods.choice import choose
from clues_eval.methods.finetune.objective import PretrainedObjective, choice_loss
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.templates import PromptPiece, normalize_cloze, render
from clues_eval.text.tokens import CONTROL, Token, Window, mask_positions, repeat_mask, sliding_windows, truncate

_NO_ANSWER = ""
_ALMOST_CERTAIN = -1e-6  # a log-probability that keeps log(1 - p) finite
Verbalizer = dict[str, list[int]]
"""The token ids of each candidate's word, with "" for "no answer"."""


def label_word(task: TaskInfo, candidate: str) -> str:
    """The word that stands for a candidate in a cloze."""
    if candidate == _NO_ANSWER:
        return "none"
    return task.label_words.get(candidate, candidate.replace("_", " ") if task.labels else candidate)


def mean_log_prob(log_probs: torch.Tensor, ids: Sequence[int]) -> torch.Tensor:
    """The mean log-probability of a word's tokens under (masks, vocabulary). Tokens share a mask if there are fewer."""
    return _token_log_probs(log_probs, ids).mean()


def _token_log_probs(log_probs: torch.Tensor, ids: Sequence[int]) -> torch.Tensor:
    return log_probs[[index * len(log_probs) // len(ids) for index in range(len(ids))], list(ids)]


def decoupled_loss(
    log_probs: Mapping[str, torch.Tensor], verbalizer: Verbalizer, gold: Collection[str]
) -> torch.Tensor:
    """ADAPET's loss (Tam et al. 2021): binary cross-entropy on each candidate's tokens, under the whole vocabulary."""
    # A wrong word may share a token with a right one under the same masks, and that token is not wrong.
    right = {(len(verbalizer[name]), *token) for name in gold for token in enumerate(verbalizer[name])}
    losses = []
    for name, values in log_probs.items():
        if name in gold:
            losses.append(-values.mean())
        else:
            wrong = [(len(values), *token) not in right for token in enumerate(verbalizer[name])]
            complements = -values[torch.tensor(wrong)].clamp(max=_ALMOST_CERTAIN).expm1()
            losses.append(-complements.log().sum() / len(values))
    return torch.stack(losses).sum()


class _ClozeFeatures(NamedTuple):
    example: Example
    verbalizer: Verbalizer


class ClozeObjective(PretrainedObjective[_ClozeFeatures, MaskedLM]):
    """Scores a word of k tokens by their mean log-probability under k masks, as in PET.

    That takes one pass for each distinct length, however many candidates share it. With `one_pass`, all words
    share the masks of the shortest. `decoupled` trains by `decoupled_loss` where there is one answer, and a test
    query's scores are averaged over `draws` draws of demonstrations.
    """

    def __init__(
        self, backend: MaskedLM, task: TaskInfo, one_pass: bool = False, decoupled: bool = False, draws: int = 1
    ) -> None:
        super().__init__(backend, task)
        self.may_be_empty, self.one_pass = task.allows_empty or task.max_answers is None, one_pass
        self.decoupled, self.draws = decoupled and task.max_answers == 1, draws
        self.bias: dict[str, float] = {}

    @cached_property
    def _sampler(self) -> random.Random:
        return random.Random(self.seed)

    def calibrate(self, queries: Sequence[Query]) -> None:
        """Subtract each label's mean score on these texts from now on. It is the model's bias towards the word."""
        scores = [prediction.scores or {} for prediction in self.predict(queries)]
        self.bias = {label: fmean(some[label] for some in scores) for label in self.task.labels}

    def _mask_counts(self, verbalizer: Verbalizer) -> list[int]:
        lengths = sorted({len(ids) for ids in verbalizer.values()})
        return lengths[:1] if self.one_pass else lengths

    def _verbalizer(self, query: Query) -> Verbalizer:
        if not query.candidates:
            raise ValueError("a gap is filled by ranking candidates, and this query has none")
        pieces = render(self.task, query, "cloze")
        before = "".join(piece.text for piece in pieces[: [p.field for p in pieces].index("mask")])
        space = " " if before.endswith(" ") else ""
        names = [*query.candidates, *([_NO_ANSWER] if self.may_be_empty else [])]
        words = {name: self.backend.token_ids(space + label_word(self.task, name)) for name in names}
        if self.task.labels and len({tuple(ids) for ids in words.values() if ids}) < len(words):
            raise ValueError("this model's tokenizer cannot tell the label words apart; change them or the model")
        return {name: ids for name, ids in words.items() if ids}

    def windows(self, query: Query, num_masks: int, draw: int = 0) -> list[Window]:
        """The model's inputs for a query: one that is cut to fit for a label, and overlapping ones for a span."""
        tokens, limit = self._tokens(query, num_masks), self.backend.max_text_length
        parts = [truncate(tokens, limit)] if self.task.labels else sliding_windows(tokens, limit, "context")
        return [
            self.tokenizer.add_special_tokens(part + self._demonstrated(query, limit - len(part), draw))
            for part in parts
        ]

    def _pieces(self, query: Query) -> list[PromptPiece]:
        pieces = render(self.task, query, "cloze")
        return normalize_cloze(pieces) if self.fluent_clozes else pieces

    def _tokens(self, query: Query, num_masks: int) -> list[Token]:
        return repeat_mask(self.tokenizer.encode(self._pieces(query)), num_masks)

    def _demonstrated(self, query: Query, max_length: int, draw: int) -> list[Token]:
        """One filled-in example of each label, as in LM-BFF, as far as whole ones fit."""
        if not self.demonstrations:
            return []
        # Training draws anew at each step; a test query always gets the same draws.
        key = ascii([self.seed, query.context, *([draw] if draw else [])])
        sampler = self._sampler if self.model.training else random.Random(key)
        tokens: list[Token] = []
        for label in self.task.labels:
            pool = [e for e in self.demonstrations if label in e.answer and e.query != query]
            if pool:
                pieces = self._pieces(sampler.choice(pool).query)
                filled = [
                    PromptPiece(label_word(self.task, label)) if piece.field == "mask" else piece for piece in pieces
                ]
                more = self.tokenizer.encode(
                    [PromptPiece(self.tokenizer.pretrained.sep_token or "\n", CONTROL), *filled]
                )
                tokens += more if len(tokens) + len(more) <= max_length else []
        return tokens

    def _log_probs(self, asked: Sequence[tuple[Query, Verbalizer]], draw: int = 0) -> list[dict[str, torch.Tensor]]:
        """The log-probabilities of each query's candidates' tokens, each from the window where it does best."""
        passes = [
            (index, window)
            for index, (query, verbalizer) in enumerate(asked)
            for count in self._mask_counts(verbalizer)
            for window in self.windows(query, count, draw)
        ]
        inputs = [encoder_input(self.tokenizer, window, "first" if self.segment_ids else None) for _, window in passes]
        states = self.backend.encode_ids(inputs)
        at_masks = [some[mask_positions(window)] for (_, window), some in zip(passes, states, strict=True)]
        # Only the candidates' columns leave the device, where the many small steps below would be slow.
        wanted = sorted({number for _, verbalizer in asked for ids in verbalizer.values() for number in ids})
        column = {number: index for index, number in enumerate(wanted)}
        log_probs = self.backend.log_probs(torch.cat(at_masks))[:, wanted].cpu()
        found: list[dict[str, torch.Tensor]] = [{} for _ in asked]
        for (index, _), scores in zip(passes, log_probs.split([len(some) for some in at_masks]), strict=True):
            for name, ids in asked[index][1].items():
                if self.one_pass or len(ids) == len(scores):
                    values = _token_log_probs(scores, [column[number] for number in ids])
                    if name not in found[index] or values.mean() > found[index][name].mean():
                        found[index][name] = values
        return found

    def _margins(self, log_probs: Mapping[str, torch.Tensor], verbalizer: Verbalizer) -> dict[str, torch.Tensor]:
        """The candidates' scores relative to "no answer"."""
        scores = {name: log_probs[name].mean() - self.bias.get(name, 0.0) for name in verbalizer}
        return {name: score - scores.get(_NO_ANSWER, 0.0) for name, score in scores.items() if name != _NO_ANSWER}

    def featurize(self, example: Example) -> list[_ClozeFeatures]:
        verbalizer = self._verbalizer(example.query)
        learnable = example.answer <= verbalizer.keys() and (example.answer or self.may_be_empty)
        return [_ClozeFeatures(example, verbalizer)] if learnable else []

    def vocabulary(self, features: Sequence[_ClozeFeatures]) -> set[int] | None:
        """Among words of one length, the normalisation over the whole vocabulary cancels."""
        words = [ids for one in features for ids in one.verbalizer.values()]
        if len(set(map(len, words))) > 1 or self.demonstrations or self.decoupled:
            return None
        texts = (self.tokenizer.add_special_tokens(self._tokens(one.example.query, 1)) for one in features)
        return {token.id for text in texts for token in text}.union(*words)

    def _sampled_candidates(self, features: _ClozeFeatures) -> Verbalizer:
        """Each length costs a pass, so a step sees the right answer's length and one other at random."""
        example, verbalizer = features
        if self.one_pass:
            return verbalizer
        lengths = {len(ids) for name, ids in verbalizer.items() if name in example.answer or not name}
        if others := sorted({len(ids) for ids in verbalizer.values()} - lengths):
            lengths.add(self._sampler.choice(others))
        return {name: ids for name, ids in verbalizer.items() if len(ids) in lengths}

    def loss(self, batch: Sequence[_ClozeFeatures]) -> torch.Tensor:
        losses = []
        asked = [(one.example.query, self._sampled_candidates(one)) for one in batch]
        for one, (_, verbalizer), log_probs in zip(batch, asked, self._log_probs(asked), strict=True):
            if self.decoupled:
                losses.append(decoupled_loss(log_probs, verbalizer, one.example.answer or {_NO_ANSWER}))
                continue
            margins = self._margins(log_probs, verbalizer)
            gold = [index for index, name in enumerate(margins) if name in one.example.answer]
            scores = torch.stack(list(margins.values()))
            losses.append(choice_loss(scores, gold, self.task.max_answers, self.may_be_empty))
        return torch.stack(losses).sum()

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        predictions = []
        for chunk in chunks(queries, self.hardware):
            asked = [(query, self._verbalizer(query)) for query in chunk]
            by_draw = [self._log_probs(asked, draw) for draw in range(self.draws if self.demonstrations else 1)]
            for (query, verbalizer), *draws in zip(asked, *by_draw, strict=True):
                mean = {name: torch.stack([some[name] for some in draws]).mean(0) for name in verbalizer}
                margins = self._margins(mean, verbalizer)
                longest = self._tokens(query, max(self._mask_counts(verbalizer), default=1))
                self.notes["items_cut"] += len(longest) > self.backend.max_text_length
                predictions.append(choose({name: margin.item() for name, margin in margins.items()}, self.task))
        return predictions
