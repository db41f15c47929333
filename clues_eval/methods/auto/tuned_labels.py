"""`auto` on label tasks: a tuned cloze and the frozen blend, with their logits added."""

from collections.abc import Collection, Sequence
from typing import Any

import torch

from clues_eval.backends.passes import layers_of
from clues_eval.methods.auto.labels import LabelBlend
from clues_eval.methods.auto.looks import Backbone
from clues_eval.methods.finetune import training
from clues_eval.methods.finetune.cloze import ClozeObjective
from clues_eval.methods.finetune.encoder import in_chunks
from clues_eval.methods.finetune.regimes import tune_lora
from clues_eval.protocol import Example, Prediction, Query, TaskInfo

_RECIPE = training.Recipe(
    "adamw", 5e-4, head_learning_rate=5e-4, batch_size=4, epochs=8, warmup_steps=5, decay=True, stop_loss=0.05
)
_RANK = 8
_BLEND_WEIGHT, _TUNED_WEIGHT = 0.5, 0.3  # a model that has fitted its examples is too sure of itself
_EXAMPLES_PER_LABEL = 2
"""With fewer, tuning would mostly learn to rule out the labels that it has not seen."""
_MARGINS = (0.0, 0.35, 0.7, 1.2, 2.0)


class Labeller:
    def __init__(
        self, backbone: Backbone, task: TaskInfo, train: Sequence[Example], without: Collection[str], seed: int
    ) -> None:
        self.task, self.blend = task, LabelBlend(backbone, task, train, without)
        self.margin = 0.0 if task.max_answers == 1 else max(_MARGINS, key=self._left_out_score)
        self.tuned: ClozeObjective | None = None
        words = {tuple(backbone.filler(word)) for word in self.blend.words}
        tunable = task.max_answers == 1 and len(words) == len(self.blend.names)
        if tunable and len(train) >= _EXAMPLES_PER_LABEL * len(task.labels) and "tuning" not in without:
            with training.seeded(seed):
                self.tuned = ClozeObjective(backbone.checkpoint, task, backbone.window, (), seed, one_gap=True)
                tune_lora(self.tuned, (len(layers_of(self.tuned.model.base_model)) + 1) // 2, _RANK)
                if "calibration" not in without:
                    self.tuned.calibrate([example.query for example in train])
                training.train(self.tuned, train, _RECIPE, seed)

    def _left_out_score(self, margin: float) -> float:
        """The S1 of answering with every label whose logit is within this margin of the best."""
        logits, gold = self.blend.left_out, self.blend.gold
        chosen = logits >= logits.amax(1, keepdim=True) - margin
        return float((2 * (chosen * gold).sum(1) / (chosen.sum(1) + gold.sum(1))).sum())

    def predict(self, queries: Sequence[Query]) -> list[Prediction]:
        predictions: list[Prediction] = []
        self.blend.items_cut = 0
        for chunk in in_chunks(queries):
            logits = self.blend.logits(chunk)
            if self.tuned is not None:
                margins = [prediction.scores or {} for prediction in self.tuned.predict(chunk)]
                tuned = torch.tensor([[one.get(name, 0.0) for name in self.blend.names] for one in margins])
                logits = _BLEND_WEIGHT * logits + _TUNED_WEIGHT * tuned
            predictions += map(self._decide, logits.log_softmax(1).tolist())
        return predictions

    def _decide(self, logits: list[float]) -> Prediction:
        scores = dict(zip(self.blend.names, logits, strict=True))
        ranked = sorted(scores, key=lambda name: -scores[name])
        close = [name for name in ranked[: self.task.max_answers] if scores[name] >= max(logits) - self.margin]
        nothing = scores.pop("", 0.0)
        return Prediction(close if ranked[0] else [], scores={name: score - nothing for name, score in scores.items()})

    def facts(self) -> dict[str, Any]:
        facts = self.blend.facts()
        if self.tuned is not None:
            tuned = self.tuned.facts()
            facts = (
                tuned | facts | {"trainable_parameters": facts["trainable_parameters"] + tuned["trainable_parameters"]}
            )
        return facts | {"items_cut": self.blend.items_cut}
