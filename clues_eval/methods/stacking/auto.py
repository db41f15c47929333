"""The settings of `auto`, and its sources for each kind of task."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from clues_eval.methods import models
from clues_eval.methods.base import WithModelByLanguage
from clues_eval.methods.models import ByLanguage, language_of
from clues_eval.protocol import Example, Predictor, TaskInfo
from clues_eval.utils.values import comma_list

if TYPE_CHECKING:
    from clues_eval.backends.checkpoint import Checkpoint
    from clues_eval.methods.stacking.backbone import Backbone
    from clues_eval.methods.stacking.sources import Source as LabelSource
    from clues_eval.methods.stacking.span_scores import Source as SpanSource

Part = Literal[
    "ensemble", "verifying", "tuning", "similarity", "calibration", "typing", "pointing", "aliases", "abstaining"
]
_CLOZE_WEIGHT, _SPELLING_WEIGHT = 1.5, 0.5


class Auto(WithModelByLanguage):
    """Picks a recipe by the task's kind, on one or two masked language models. The one to start with on CLUES."""

    window: Annotated[int, Field(ge=32)] | None = None
    without: Annotated[tuple[Part, ...], BeforeValidator(comma_list)] = ()
    second_model: str | None = None
    second_revision: str | None = None

    name: ClassVar[str] = "auto"
    version: ClassVar[int] = 4
    defaults: ClassVar[ByLanguage] = models.LARGE_MASKED_MODELS

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self.second_model:
            identity["settings"]["second_revision"] = self._second_checkpoint().revision
        elif self._has_second_model("en"):
            name, revision, _ = models.SECOND_MASKED
            identity.setdefault("default_models", {})[name] = self.second_revision or revision
        return identity

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        from clues_eval.methods.stacking.answers import AnswerExtractor
        from clues_eval.methods.stacking.entities import EntityExtractor
        from clues_eval.methods.stacking.label_cloze import TunedCloze, can_tune
        from clues_eval.methods.stacking.stacker import Stacker

        backbones = self._backbones(task)
        if task.labels:
            tuned = [
                TunedCloze(backbone.model, task, train, seed, calibrate="calibration" not in self.without)
                for backbone in backbones
                if "tuning" not in self.without and can_tune(backbone, task, train)
            ]
            return Stacker(self.label_sources(backbones, task), task, train, tuned)
        if task.kind == "ner":
            return EntityExtractor(self.entity_sources(backbones[0], task), task, train)
        abstaining = "abstaining" not in self.without
        return AnswerExtractor(self.answer_sources(backbones, task), task, train, abstaining)

    def load(self, folder: str | os.PathLike[str]) -> Predictor:
        # The classes that a folder may name.
        from clues_eval.methods.stacking import answers, entities, stacker  # noqa: F401

        predictor: Predictor = self._restored(folder, [self.model, self.second_model])
        return predictor

    def label_sources(self, backbones: Sequence["Backbone"], task: TaskInfo) -> list["LabelSource"]:
        from clues_eval.methods.stacking.label_cloze import Cloze
        from clues_eval.methods.stacking.sources import Spelling

        weight = _CLOZE_WEIGHT / len(backbones)
        sources: list[LabelSource] = [Cloze(backbone, task, weight, self.without) for backbone in backbones]
        if "similarity" not in self.without:
            sources.append(Spelling(_SPELLING_WEIGHT))
        return sources

    def entity_sources(self, backbone: "Backbone", task: TaskInfo) -> list["SpanSource"]:
        from clues_eval.methods.stacking.entity_sources import MaskedWords, NameGap, TypeCloze

        sources = [MaskedWords(backbone), NameGap(backbone)]
        if "typing" not in self.without:
            sources.append(TypeCloze(backbone, language_of(task)))
        return sources

    def answer_sources(self, backbones: Sequence["Backbone"], task: TaskInfo) -> list["SpanSource"]:
        from clues_eval.methods.stacking.answer_sources import ClozeReader, Verifier
        from clues_eval.methods.stacking.candidates import CandidateRanker

        pointing, aliases = "pointing" not in self.without, "aliases" not in self.without
        sources: list[SpanSource] = []
        for backbone in backbones:
            sources += [CandidateRanker(backbone, task, pointing, aliases), ClozeReader(backbone, task, pointing)]
        if len(backbones) > 1 and language_of(task) == "en" and "verifying" not in self.without:
            sources.append(Verifier(backbones[1]))
        return sources

    def _backbones(self, task: TaskInfo) -> list["Backbone"]:
        from clues_eval.backends import MaskedLM
        from clues_eval.methods.stacking.backbone import Backbone

        first = MaskedLM(self.checkpoint(language_of(task)), max_length=self.window)
        if task.kind == "ner" or not self._has_second_model(language_of(task)):  # on NER a second earned nothing
            return [Backbone(first)]
        # The attention weights of ModernBERT's own 8,192 tokens would not fit in memory.
        second = MaskedLM(self._second_checkpoint(), max_length=first.max_length)
        return [Backbone(first), Backbone(second)]

    def _has_second_model(self, language: str) -> bool:
        """Only the default English model has one by default."""
        by_default = language == "en" and self.model in (None, self.defaults.english.name)
        return bool(self.second_model or by_default) and "ensemble" not in self.without

    def _second_checkpoint(self) -> "Checkpoint":
        if self.second_model:
            return self._checkpoint_at(self.second_model, self.second_revision)
        return self._checkpoint_at(models.SECOND_MASKED.name, self.second_revision or models.SECOND_MASKED.revision)
