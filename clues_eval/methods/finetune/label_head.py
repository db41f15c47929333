"""A new linear head with a logit for each label, over one vector for each query."""

from collections.abc import Sequence

import torch

from clues_eval.backends.batching import chunks
from clues_eval.methods.choice import choose
from clues_eval.methods.finetune.objective import Objective, choice_loss
from clues_eval.protocol import Example, Prediction, Query


class LabelHead(Objective[Example]):
    """A classifier. A subclass supplies the vectors and the head."""

    head: torch.nn.Linear

    def vectors(self, queries: Sequence[Query]) -> torch.Tensor:
        """The head's input, as (queries, width)."""
        raise NotImplementedError

    def featurize(self, example: Example) -> list[Example]:
        return [example] if example.answer or self.task.allows_empty else []

    def loss(self, batch: Sequence[Example]) -> torch.Tensor:
        task, logits = self.task, self.head(self.vectors([example.query for example in batch]))
        gold = [[task.labels.index(label) for label in sorted(example.answer)] for example in batch]
        losses = [choice_loss(*one, task.max_answers, task.allows_empty) for one in zip(logits, gold, strict=True)]
        return torch.stack(losses).sum()

    def answer(self, queries: Sequence[Query]) -> list[Prediction]:
        rows = [row for chunk in chunks(queries, self.hardware) for row in self.head(self.vectors(chunk)).tolist()]
        return [choose(dict(zip(self.task.labels, row, strict=True)), self.task) for row in rows]
