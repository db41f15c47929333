"""Fine-tuning an encoder-decoder to write the answer set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from clues_eval.models.answering import Answerer
from clues_eval.models.checkpoint import Checkpoint
from clues_eval.models.passes import padded
from clues_eval.models.prompting import Layout, plain_frame, written
from clues_eval.models.training import Objective
from clues_eval.types import Example, Prediction, Query, TaskInfo

_MAX_NEW_TOKENS = 128
_IGNORED = -100


class _Lesson(NamedTuple):
    prompt: list[int]
    target: list[int]


class GenerationObjective(Objective[_Lesson]):
    def __init__(self, checkpoint: Checkpoint, task: TaskInfo, window: int | None, max_answer_tokens: int) -> None:
        super().__init__(checkpoint)
        self.model, self.tokenizer, self.task = checkpoint.trainable("generative"), checkpoint.tokenizer, task
        layout = Layout(task, "", [], plain_frame)
        window = window or checkpoint.window
        self.answerer = Answerer(self.model, self.tokenizer, layout, window, _MAX_NEW_TOKENS, max_answer_tokens)

    def lessons(self, example: Example) -> list[_Lesson]:
        lessons = []
        taught: set[str] = set()
        for stem in self.answerer.stems(example.query):
            seen = self.task.labels or example.query.context.strip()[slice(*stem.visible)]
            part = replace(example, answer=frozenset(span for span in example.answer if span in seen))
            taught |= part.answer
            if part.answer or self.task.allows_empty:
                target = self.tokenizer.ids(written(part)) + self.tokenizer.closing
                lessons.append(_Lesson(self.answerer.shared + stem.ids, target))
        return lessons if taught == example.answer else []

    def loss(self, batch: Sequence[_Lesson]) -> torch.Tensor:
        device = self.hardware.device
        inputs = padded([lesson.prompt for lesson in batch], self.tokenizer.padding, device)
        labels = padded([lesson.target for lesson in batch], _IGNORED, device)["input_ids"]
        mean: torch.Tensor = self.model(**inputs, labels=labels).loss
        return mean * sum(len(lesson.target) for lesson in batch)

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        predictions = self.answerer.predict(queries)
        self.notes["items_cut"] = self.answerer.items_cut
        return predictions
