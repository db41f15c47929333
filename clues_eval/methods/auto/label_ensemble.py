"""The frozen part of `auto` on label tasks: a linear model over six features, weighted by leave-one-out."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from torch.nn.functional import normalize

from clues_eval.backends.cache import Tensors
from clues_eval.backends.masked import EncoderOutput, SuffixedText
from clues_eval.methods.auto.backbone import Backbone
from clues_eval.methods.auto.heads import Scaler, fit_map
from clues_eval.methods.auto.passages import Tokens, cloze_suffix
from clues_eval.methods.finetune.cloze import label_word, mean_log_prob
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.spans import is_unspaced
from clues_eval.text.templates import MASK, PromptPiece, normalize_cloze, render
from clues_eval.text.tokens import repeat_mask, truncate

_MOST_TEMPLATES = 3
_TOPIC_PROMPTS = {
    "en": [(" Category: ", "."), (" This is about ", ".")],
    "zh": [("类别：", "。"), ("这是关于", "的。")],
}
_IN_ANY_LANGUAGE = [(" (", ")")]
_RIDGE = 0.5
_VARIANCE = 0.1
_PRIOR = {"templates": 0.5, "topic prompts": 0.3, "label counts": 0.2, "gap": 0.5, "text": 0.5, "spelling": 0.5}
"""Each feature's prior weight. The last three are similarities to the examples: by the mask's vector, by the
text's vector, and by character n-grams."""


@dataclass(frozen=True)
class _LabelRequest:
    """Gives the label words' scores under the templates and the topic prompts, the masks' vectors and the text's."""

    text: Tokens
    templates: tuple[Tokens, ...]
    topic_prompts: tuple[Tokens, ...]
    words: tuple[str, ...]

    def texts(self, backbone: Backbone) -> list[SuffixedText]:
        return [SuffixedText(self.text, self.templates + self.topic_prompts or ((),))]

    def features(self, backbone: Backbone, outputs: Sequence[EncoderOutput]) -> Tensors:
        [output], num_prompts = outputs, len(self.templates + self.topic_prompts) or 1
        words = [backbone.verbalizer_ids(word) for word in self.words]
        by_prompt = output.mask_log_probs.chunk(num_prompts)
        scores = torch.stack([torch.stack([mean_log_prob(log_probs, ids) for ids in words]) for log_probs in by_prompt])
        by_topic = scores[len(self.templates) :].mean(0) if self.topic_prompts else torch.zeros_like(scores[0])
        masks = torch.cat([vectors.mean(0) for vectors in backbone.mask_vectors(output).chunk(num_prompts)])
        text = output.token_states[-len(self.text) :].mean(0)
        return torch.stack([scores[: len(self.templates) or 1].mean(0), by_topic]), masks, text


class LabelEnsemble:
    """Gives a logit for each of `names`: the task's labels, and then "" for the empty set if the task allows that."""

    def __init__(self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str]) -> None:
        self.backbone, self.task, self.items_cut = backbone, task, 0
        self.names = [*task.labels, *[""] * task.allows_empty]
        self.words = tuple(label_word(task, name) for name in self.names)
        self.num_masks = min(len(backbone.verbalizer_ids(word)) for word in self.words)
        self.uses_similarity = bool(train) and "similarity" not in without
        queries = [example.query for example in train]
        marked = [[name in (example.answer or {""}) for name in self.names] for example in train]
        self.gold = torch.tensor(marked).reshape(len(train), len(self.names)).float()
        targets = normalize(self.gold, p=1)
        # With no example, the bias towards a label word is read from a content-free text.
        scores, *vectors = self._encode(queries or [Query("N/A", "", ("N/A",) * (1 + (task.kind == "pair")))])
        self.bias = scores.mean(0) * ("calibration" not in without)
        features = [*(scores - self.bias)[: len(train)].unbind(1), (self.gold.sum(0) - self.gold + 1).log()]
        if self.uses_similarity:
            features += self._fit_similarities(queries, vectors, targets)
        stacked, prior = torch.stack(features, 2), torch.tensor(list(_PRIOR.values()))[: len(features)]
        self.weights = fit_map(lambda w: -((stacked @ w).log_softmax(1) * targets).sum(), prior, _VARIANCE)
        self.leave_one_out_logits = stacked @ self.weights

    def _fit_similarities(
        self, queries: Sequence[Query], vectors: Sequence[torch.Tensor], targets: torch.Tensor
    ) -> list[torch.Tensor]:
        """Fit a kernel ridge regression on each representation, and return its leave-one-out predictions.

        Each label's name is one more example of it, so a label that no example has can still be found.
        """
        named = [] if self.task.kind == "pair" else [Query(word, queries[0].question) for word in self.words]
        self.scalers = [Scaler(some) for some in vectors]
        self.ngrams = TfidfVectorizer(analyzer=_character_ngrams, sublinear_tf=True).fit([*queries, *named])
        self.known = self._representations(queries, vectors)
        if named:
            # Names are unlike texts, so they are centred on their own mean.
            centred = [
                s - s.mean(0) + scale.mean for s, scale in zip(self._encode(named)[1:], self.scalers, strict=True)
            ]
            self.known = [
                torch.cat(both) for both in zip(self.known, self._representations(named, centred), strict=True)
            ]
        targets = torch.cat([targets, torch.eye(len(self.names))[: len(named)]]) - 1 / len(self.names)
        targets = targets * max(5.0, 3.2 * math.log(len(self.names)))  # more labels need a wider margin
        inverses = [torch.linalg.inv(rows @ rows.T + _RIDGE * torch.eye(len(rows))) for rows in self.known]
        self.duals = [inverse @ targets for inverse in inverses]
        return [(targets - inverse @ targets / inverse.diag()[:, None])[: len(queries)] for inverse in inverses]

    def _representations(self, queries: Sequence[Query], vectors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        dense = [normalize(scale(some)) for scale, some in zip(self.scalers, vectors, strict=True)]
        return [*dense, torch.tensor(self.ngrams.transform(queries).toarray()).float()]

    def logits(self, queries: Sequence[Query]) -> torch.Tensor:
        """(queries, names)"""
        scores, *vectors = self._encode(queries)
        features = [*(scores - self.bias).unbind(1), (self.gold.sum(0) + 1).log().expand(len(queries), -1)]
        if self.uses_similarity:
            parts = zip(self._representations(queries, vectors), self.known, self.duals, strict=True)
            features += [rows @ known.T @ dual for rows, known, dual in parts]
        return torch.stack(features, 2) @ self.weights

    def _encode(self, queries: Sequence[Query]) -> list[torch.Tensor]:
        rows = self.backbone.features([self._request(query) for query in queries])
        return [torch.stack(column) for column in zip(*rows, strict=True)]

    def _request(self, query: Query) -> _LabelRequest:
        task, tokenizer, count = self.task, self.backbone.tokenizer, self.num_masks
        templates: list[Tokens] = []
        topical: list[Tokens] = []
        if task.kind == "pair":  # the mask stands between the texts, so the cloze cannot be a suffix
            text = repeat_mask(tokenizer.encode(normalize_cloze(render(task, query, "cloze"))), count)
        else:
            text = tokenizer.encode(
                normalize_cloze([PromptPiece(query.context.strip(), "context"), PromptPiece(" A")])[:1]
            )
            wordings = [replace(task, templates=(template,)) for template in task.templates[:_MOST_TEMPLATES]] or [task]
            templates = [tuple(repeat_mask(cloze_suffix(self.backbone, one, query), count)) for one in wordings]
            for before, after in _TOPIC_PROMPTS.get(task.language[:2], _IN_ANY_LANGUAGE):
                topical.append(
                    tuple(repeat_mask(tokenizer.encode([PromptPiece(before), MASK, PromptPiece(after)]), count))
                )
        limit = self.backbone.max_length - max(map(len, templates + topical), default=0)
        self.items_cut += len(text) > limit
        return _LabelRequest(tuple(truncate(text, limit)), tuple(templates), tuple(topical), self.words)

    def facts(self) -> dict[str, Any]:
        weights = dict(zip(_PRIOR, (round(weight, 2) for weight in self.weights.tolist()), strict=False))
        return self.backbone.facts(self.weights, *(self.duals if self.uses_similarity else ())) | {"trust": weights}


def _character_ngrams(query: Query) -> list[str]:
    text = f" {' '.join(query.context.casefold().split())} "
    sizes = (1, 2) if any(map(is_unspaced, text)) else (3, 4, 5)
    return [text[start : start + size] for size in sizes for start in range(len(text) - size + 1)] or [text]
