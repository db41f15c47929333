"""`auto` with the intermediate models among its sources. It is run as any outside adapter is."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from clues_eval.backends import GenerativeLM, MaskedLM
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.methods.stacking import span_scores
from clues_eval.methods.stacking.auto import Auto
from clues_eval.methods.stacking.backbone import Backbone
from clues_eval.methods.stacking.label_cloze import Cloze
from clues_eval.methods.stacking.stacker import Stacker
from clues_eval.methods.trained.heads import Layout
from clues_eval.methods.trained.method import Trained
from clues_eval.protocol import Example, Prediction, Predictor, Query, TaskInfo
from studies.intermediate.sources import TAG_TYPES, FilledSentence, TrainedTags, TrainedTypes, TrainedVerifier

_CLOZE_WEIGHT = 1.5  # as in `auto`


class Intermediate(Auto):
    """Each kind of task gains the models in `folder` that practised something like it."""

    folder: str = "runs/intermediate"
    causal_model: str = "HuggingFaceTB/SmolLM2-360M"
    causal_revision: str | None = "f8027fd0eaeea54caa13c31d31b9fdc459c38b49"

    name: ClassVar[str] = "auto-intermediate"

    def identity(self) -> dict[str, Any]:
        names = sorted(config.parent.name for config in Path(self.folder).glob("*/config.json"))
        return super().identity() | {"trained": {name: self._trained(name).revision for name in names}}

    def fit(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Predictor:
        if task.kind == "pair":  # as in `transfer`, a model that knows the task takes the place of the others
            return Stacker([Cloze(self._practised(), task, _CLOZE_WEIGHT, without=["calibration"])], task, train)
        if task.kind == "ner" and not train:
            return _TaggerAlone(Trained(model=self._trained("names").name, device=self.device, dtype=self.dtype), task)
        return super().fit(task, train, seed)

    def _backbones(self, task: TaskInfo) -> list[Backbone]:
        """For labels, the model that practised clozes takes the place of the one that it was made from."""
        first, *others = super()._backbones(task)
        return [self._practised() if task.labels else first, *others]

    def entity_sources(self, backbone: Backbone, task: TaskInfo) -> list[span_scores.Source]:
        found = super().entity_sources(backbone, task)
        if set(task.entity_types.values()) <= set(TAG_TYPES):
            tagger = TrainedTags(self._trained("names"), list(task.entity_types.values()))
            found += [tagger, TrainedTypes(tagger)]
        return found

    def answer_sources(self, backbones: Sequence[Backbone], task: TaskInfo) -> list[span_scores.Source]:
        found = super().answer_sources(backbones, task)
        if task.allows_empty:
            found.append(TrainedVerifier(self._practised()))
        elif task.placeholder:
            causal = GenerativeLM(self._checkpoint_at(self.causal_model, self.causal_revision))
            found.append(FilledSentence(causal, task.placeholder))
        return found

    def _practised(self) -> Backbone:
        return Backbone(MaskedLM(self._trained("clozes"), max_length=self.window))

    def _trained(self, name: str) -> Checkpoint:
        folder = Path(self.folder, name)
        if not folder.is_dir():  # or the hub would be asked for it
            raise ValueError(f"{folder}: no such model; train it with python -m studies.intermediate")
        return self._checkpoint_at(str(folder), None)


class _TaggerAlone:
    """At 0 shots the tagger answers by itself, and is asked in the words of its own training file."""

    def __init__(self, method: Trained, task: TaskInfo) -> None:
        config = method.checkpoint().config
        tag_types = [config.id2label[index].removeprefix("B-") for index in range(1, config.num_labels, 2)]
        own = dict(zip(tag_types, Layout.of(config, method.model).classes, strict=True))
        self.questions = {question: own[TAG_TYPES[word]] for question, word in task.entity_types.items()}
        types = {self.questions[question]: word for question, word in task.entity_types.items()}
        self.tagger = method.fit(replace(task, entity_types=types), [], 0)

    def predict(self, queries: Sequence[Query]) -> Sequence[Collection[str] | Prediction]:
        return self.tagger.predict([replace(query, question=self.questions[query.question]) for query in queries])
