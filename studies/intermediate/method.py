"""`auto` with the intermediate models among its sources. It is run as any outside adapter is."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch

from clues_eval.backends import CrossEncoder, Encoder
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.stacking import sources, span_scores
from clues_eval.methods.stacking.answer_sources import Claim, Verifier, restate
from clues_eval.methods.stacking.auto import Auto
from clues_eval.methods.stacking.backbone import Backbone
from clues_eval.methods.stacking.entity_sources import TaggerWords
from clues_eval.methods.stacking.stacker import Stacker
from clues_eval.methods.trained.method import Trained
from clues_eval.protocol import Example, Predictor, Query, TaskInfo
from studies.intermediate.data import answered

_SENTIMENT_WEIGHT = 0.5


class TrainedLabels(sources.Source):
    """The logits of a classifier that was trained on other texts with the task's labels."""

    def __init__(self, classifier: Any, task: TaskInfo) -> None:
        self.classifier, self.labels = classifier, task.labels

    def __call__(self, queries: Sequence[Query]) -> dict[str, sources.Feature]:
        logits = [[one.scores[label] for label in self.labels] for one in self.classifier.predict(queries)]
        return {"trained labels": sources.Scores(torch.tensor(logits), _SENTIMENT_WEIGHT, is_biased=False)}

    def facts(self) -> dict[str, Any]:
        return dict(self.classifier.facts())


class TrainedVerifier(Verifier):
    """Whether the answer's sentence entails the question's restatement, and whether the answer is right by it."""

    prior: ClassVar[list[float]] = [1.2, 1.2]

    def __init__(self, inference: CrossEncoder, answers: CrossEncoder) -> None:
        self.inference, self.model = inference, answers

    def support(self, claims: Sequence[Claim]) -> torch.Tensor:
        restated = [(claim.sentence, restate(claim.question.strip(), claim.answer)) for claim in claims]
        asked = [(claim.sentence, answered(claim.question, claim.answer)) for claim in claims]
        return torch.stack(
            [_log_odds(self.inference, restated, "entailment"), _log_odds(self.model, asked, "right")], 1
        )


def _log_odds(model: Any, pairs: Sequence[tuple[str, str]], label: str) -> torch.Tensor:
    logits: torch.Tensor = model.classify(pairs).logits
    is_own = torch.tensor([name == label for name in model.labels])
    return logits[:, is_own].logsumexp(1) - logits[:, ~is_own].logsumexp(1)


class Intermediate(Auto):
    """Each kind of task gains the models in `folder` that practised something like it."""

    folder: str = "runs/intermediate"

    name: ClassVar[str] = "auto-intermediate"

    def identity(self) -> dict[str, Any]:
        names = sorted(config.parent.name for config in Path(self.folder).glob("*/config.json"))
        return super().identity() | {"trained": {name: self._trained(name).revision for name in names}}

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        if task.kind == "pair":  # as in `transfer`, a model that knows the task takes the place of the clozes
            return Stacker([sources.PairRelation(CrossEncoder(self._trained("inference")), task)], task, train)
        return super().fit(task, train, seed)

    def label_sources(self, backbones: Sequence[Backbone], task: TaskInfo) -> list[sources.Source]:
        found, checkpoint = super().label_sources(backbones, task), self._trained("sentiment")
        if set(task.labels) == set(checkpoint.config.id2label.values()) and not task.allows_empty:
            method = Trained(model=checkpoint.name, device=self.device, dtype=self.dtype)
            found.append(TrainedLabels(method.fit(task, [], 0), task))
        return found

    def entity_sources(self, backbone: Backbone, task: TaskInfo) -> list[span_scores.Source]:
        return [*super().entity_sources(backbone, task), TaggerWords(Encoder(self._trained("names")))]

    def answer_sources(self, backbones: Sequence[Backbone], task: TaskInfo) -> list[span_scores.Source]:
        found = super().answer_sources(backbones, task)
        if task.allows_empty:
            found.append(TrainedVerifier(*(CrossEncoder(self._trained(name)) for name in ("inference", "answers"))))
        return found

    def _trained(self, name: str) -> Checkpoint:
        folder = Path(self.folder, name)
        if not folder.is_dir():  # or the hub would be asked for it
            raise ValueError(f"{folder}: no such model; train it with python -m studies.intermediate")
        return self._checkpoint_at(str(folder), None)
