"""Fine-tuning a generative model to write the answer set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.passes import encode, padded
from clues_eval.methods.finetune.training import Objective
from clues_eval.methods.icl.answering import Answerer
from clues_eval.protocol import Example, Prediction, Query, TaskInfo
from clues_eval.text.prompting import Layout, plain_frame, written

_MAX_NEW_TOKENS = 128
_IGNORED = -100


class _Lesson(NamedTuple):
    prompt: list[int]
    target: list[int]


class GenerationObjective(Objective[_Lesson]):
    def __init__(self, checkpoint: Checkpoint, task: TaskInfo, window: int | None, max_answer_tokens: int) -> None:
        super().__init__(checkpoint)
        self.model, self.tokenizer, self.task = checkpoint.trainable("generative"), checkpoint.tokenizer, task
        self.seq2seq = bool(checkpoint.config.is_encoder_decoder)
        window = window or checkpoint.window
        self.window, self.max_answer_tokens = (
            window if self.seq2seq else min(window, checkpoint.window),
            max_answer_tokens,
        )

    def _answerer(self) -> Answerer:
        """A new one each time, since it keeps what the weights made of its prefix."""
        layout, most = Layout(self.task, "", [], plain_frame), _MAX_NEW_TOKENS
        most = most if self.seq2seq else min(most, self.window // 4)
        return Answerer(
            self.model, self.tokenizer, layout, self.window, most, self.max_answer_tokens, lead=self.soft_ids
        )

    def lessons(self, example: Example) -> list[_Lesson]:
        lessons, answerer = [], self._answerer()
        taught: set[str] = set()
        for stem in answerer.stems(example.query):
            seen = self.task.labels or example.query.context.strip()[slice(*stem.visible)]
            part = replace(example, answer=frozenset(span for span in example.answer if span in seen))
            taught |= part.answer
            if part.answer or self.task.allows_empty:
                lessons.append(_Lesson(answerer.shared + stem.ids, self._target(part)[: answerer.max_new_tokens]))
        return lessons if taught == example.answer else []

    def _target(self, example: Example) -> list[int]:
        if self.seq2seq:
            return self.tokenizer.ids(written(example)) + self.tokenizer.closing
        return self.tokenizer.ids(f" {written(example)}\n")

    def loss(self, batch: Sequence[_Lesson]) -> torch.Tensor:
        device = self.hardware.device
        if self.seq2seq:
            inputs = padded([lesson.prompt for lesson in batch], self.tokenizer.padding, device)
            labels = padded([lesson.target for lesson in batch], _IGNORED, device)["input_ids"]
            mean: torch.Tensor = self.model(**inputs, labels=labels).loss
            return mean * sum(len(lesson.target) for lesson in batch)
        states = encode(self.model.base_model, [lesson.prompt + lesson.target[:-1] for lesson in batch])
        read = torch.cat([state[-len(lesson.target) :] for state, lesson in zip(states, batch, strict=True)])
        targets = torch.tensor([token for lesson in batch for token in lesson.target], device=device)
        logits = self.model.get_output_embeddings()(read).float()
        return torch.nn.functional.cross_entropy(logits, targets, reduction="sum")

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        answerer = self._answerer()
        predictions = answerer.predict(queries)
        self.notes["items_cut"] = answerer.items_cut
        return predictions
