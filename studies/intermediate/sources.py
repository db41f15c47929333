"""The sources that the extractors of entities and of answers gain over `auto`'s."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import torch
from safetensors import safe_open

from clues_eval.backends import Encoder, GenerativeLM
from clues_eval.backends.cache import ACTIVATIONS, Tensors
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.stacking.answer_sources import Claim, Verifier, restate
from clues_eval.methods.stacking.candidates import CandidateRanker
from clues_eval.methods.stacking.entity_sources import (
    Name,
    NameEvidence,
    NameSource,
    Sentence,
    TaggerWords,
    WordEvidence,
)
from clues_eval.methods.stacking.label_cloze import Cloze
from clues_eval.methods.stacking.span_scores import FeatureBlock
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.templates import cloze_sentence
from studies.intermediate.clozes import ANSWERS, INFERENCE, query_of
from studies.intermediate.data import answered

TAG_TYPES = {"person": "PER", "organization": "ORG", "location": "LOC"}
"""WikiGold's type for the word of each of a task's questions."""
_WEIGHT = 0.5  # a trained model is overconfident on other texts than its own
_SENTENCE_WEIGHT = 0.6


class TrainedTags(TaggerWords):
    """Beside a tagger's hidden states, its own odds that a word begins or continues a name of these types."""

    def __init__(self, checkpoint: Checkpoint, type_words: Sequence[str]) -> None:
        super().__init__(Encoder(checkpoint))
        with safe_open(Path(checkpoint.name, "model.safetensors"), "pt") as weights:
            self.head = [weights.get_tensor(f"classifier.{part}") for part in ("weight", "bias")]
        tags = checkpoint.config.label2id
        self.tags = torch.tensor([[tags[f"{place}-{TAG_TYPES[word]}"] for word in type_words] for place in "BI"])
        self.other_tags = sorted(set(tags.values()) - set(self.tags.flatten().tolist()))

    def read(self, sentences: Sequence[Sentence]) -> list[WordEvidence]:
        evidence = super().read(sentences)
        for one in evidence:
            log_probs = self.log_probs(one)
            begins, continues = log_probs[:, self.tags].logsumexp(2).split(1, 1)  # (words, 1)
            outside = log_probs[:, self.other_tags].logsumexp(1, keepdim=True)
            one.features.starts.append(FeatureBlock(begins - continues, prior=_WEIGHT))
            one.features.insides.append(FeatureBlock(continues - outside, prior=_WEIGHT))
        return evidence

    def log_probs(self, evidence: WordEvidence) -> torch.Tensor:
        """(words, tags)"""
        return torch.nn.functional.linear(evidence.vectors.rows, *self.head).log_softmax(1)


class TrainedTypes(NameSource):
    """The tagger's log-probability of each type, as the mean over a name's words."""

    def __init__(self, tagger: TrainedTags) -> None:
        self.tagger, self.model = tagger, tagger.model

    def read(self, names: Sequence[Name], type_words: tuple[str, ...]) -> NameEvidence:
        sentences = {name.sentence.text: name.sentence for name in names}
        by_text = dict(zip(sentences, map(self.tagger.log_probs, self.tagger.read([*sentences.values()])), strict=True))
        by_word = [by_text[name.sentence.text][name.word_range] for name in names]
        types = torch.stack([some[:, self.tagger.tags].logsumexp(1).log_softmax(1).mean(0) for some in by_word])
        return NameEvidence(FeatureBlock(types.exp(), 0.5), _WEIGHT * types)


class TrainedVerifier(Verifier):
    """Whether the answer's sentence entails the question's restatement, and whether the answer is right by it."""

    prior: ClassVar[list[float]] = [1.2, 1.2]

    def support(self, claims: Sequence[Claim]) -> torch.Tensor:
        restated = [query_of(claim.sentence, restate(claim.question.strip(), claim.answer)) for claim in claims]
        asked = [query_of(claim.sentence, answered(claim.question, claim.answer)) for claim in claims]
        return torch.stack([self._log_odds(INFERENCE, restated), self._log_odds(ANSWERS, asked)], 1)

    def _log_odds(self, task: TaskInfo, pairs: Sequence[Query]) -> torch.Tensor:
        """(pairs,): of the task's first label, which is "Yes", against the others."""
        logits = torch.as_tensor(Cloze(self.backbone, task, 1.0)(pairs)["templates"].values)
        return logits[:, 0] - logits[:, 1:].logsumexp(1)


class FilledSentence(CandidateRanker):
    """A causal model's log-probability of the whole sentence with each candidate in its gap, after the passage.

    A mask is filled by the candidate alone, whereas this also asks how well the rest of the sentence follows from it.
    """

    def __init__(self, model: GenerativeLM, placeholder: str) -> None:
        self.model: GenerativeLM = model
        self.placeholder, self.weights = placeholder, torch.zeros(0)

    def fit(self, train: Sequence[Example]) -> None:
        """Its weight is fixed."""

    def margins(self, queries: Sequence[Query]) -> list[torch.Tensor]:
        # One at a time, since each query has continuations of its own.
        found = [ACTIVATIONS.get(self.model.checkpoint, "filled", [query], self._log_probs)[0] for query in queries]
        return [_SENTENCE_WEIGHT * (log_probs - log_probs.max()) for (log_probs,) in found]

    def _log_probs(self, queries: list[Query]) -> list[Tensors]:
        [query] = queries
        sentence = cloze_sentence(query.question, self.placeholder)
        filled = [sentence.replace(self.placeholder, name) for name in query.candidates]
        return [(self.model.score([f"{query.context}\n@highlight\n"], filled)[0],)]
