"""A classifier over the words of a text, with no pretrained model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from clues_eval.backends.batching import pad, padding_mask
from clues_eval.backends.hardware import Hardware
from clues_eval.backends.training import Recipe
from clues_eval.backends.training import train as train_model
from clues_eval.methods.finetune.label_head import LabelHead
from clues_eval.methods.scratch.networks import Network
from clues_eval.methods.scratch.word_vectors import WordVectors
from clues_eval.protocol import Example, Query, TaskInfo
from clues_eval.text.words import is_segmented, words_of


class WordClassifier(LabelHead):
    """A label head over a small network over word embeddings. An unknown word is all zeros.

    `embeddings` is a table that stays frozen, or the width of one to learn.
    """

    def __init__(
        self,
        hardware: Hardware,
        task: TaskInfo,
        train: Sequence[Example],
        embeddings: WordVectors | int,
        network: Callable[[int], Network],
        max_words: int,
    ) -> None:
        super().__init__(hardware, task)
        self.max_words = max_words
        texts = {text: self._words(text) for example in train for text in example.query.segments}
        if isinstance(embeddings, int):
            known = dict.fromkeys(word for words in texts.values() for word in words[:max_words])
            self.rows = {word: row for row, word in enumerate(known, start=1)}
            self.table = torch.nn.Embedding(len(known) + 1, embeddings, padding_idx=0)
            self.table.weight.data *= 0.1
        else:
            self.rows, self.table = embeddings.rows, torch.nn.Embedding.from_pretrained(embeddings.table)
            if not any(word in self.rows for words in texts.values() for word in words):
                raise ValueError("no word of the examples has a vector; are the vectors of another language?")
        self.training_words = texts
        self.model = network(self.table.embedding_dim)
        self.head = torch.nn.Linear(self.model.width * (3 if task.kind == "pair" else 1), len(task.labels))
        self.to(hardware.device)

    def optimize(self, features: Sequence[Example], recipe: Recipe, seed: int) -> dict[str, Any]:
        body = torch.nn.ModuleList([self.table, self.model])
        return train_model(body, self.head, features, self.loss, recipe, seed, self.hardware)

    def _words(self, text: str) -> list[str]:
        return words_of(text, is_segmented(self.task))

    def vectors(self, queries: Sequence[Query]) -> torch.Tensor:
        """A pair gives u, v and |u - v|."""
        texts = [[self.training_words.get(text) or self._words(text) for text in query.segments] for query in queries]
        self.notes["items_cut"] += sum(max(map(len, parts)) > self.max_words for parts in texts)
        rows = [
            [self.rows.get(word, 0) for word in words[: self.max_words]] or [0] for parts in texts for words in parts
        ]
        ids, real = pad(rows, 0, self.hardware.device), padding_mask(rows, self.hardware.device)
        parts = self.model(self.table(ids), real.bool()).reshape(len(queries), -1, self.model.width).unbind(1)
        return torch.cat([*parts, *([(parts[0] - parts[1]).abs()] if len(parts) == 2 else [])], 1)
