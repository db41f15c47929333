"""One vector for a query from an encoder, which may first be tuned to draw texts of one label together."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.nn.functional import normalize

from clues_eval.backends.cache import remembered
from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.errors import InputError
from clues_eval.methods.finetune import training
from clues_eval.methods.finetune.encoder import EncoderObjective, in_chunks
from clues_eval.methods.finetune.regimes import tune_all
from clues_eval.protocol import Answer, Example, Query
from clues_eval.text.tokens import Token, Window

_BATCH = 16
_STEPS = 60


class _Lesson(NamedTuple):
    query: Query
    answer: Answer


class Embedder(EncoderObjective[_Lesson]):
    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.config.is_encoder_decoder:
            raise InputError(f"embed takes an encoder, and {checkpoint.name!r} is an encoder-decoder")
        super().__init__(checkpoint, masked=False, window=None)
        self.is_tuned = False

    def tune(self, train: Sequence[Example], seed: int) -> None:
        """SetFit's loss and rate (Tunstall et al. 2022), over all pairs of a batch, so that each text is read once."""
        epochs = math.ceil(_STEPS / math.ceil(len(train) / _BATCH))
        recipe = training.Recipe("adamw", 2e-5, 2e-5, _BATCH, epochs, _STEPS // 10, decay=True, stop_loss=0.0)
        with training.seeded(seed):
            tune_all(self)
            self.is_tuned = True
            training.train(self, train, recipe, seed)

    def lessons(self, example: Example) -> list[_Lesson]:
        return [_Lesson(example.query, example.answer)]

    def vocabulary(self, lessons: Sequence[_Lesson]) -> set[int]:
        return {token.id for lesson in lessons for window in self._windows(lesson.query) for token in window}

    def loss(self, batch: Sequence[_Lesson]) -> torch.Tensor:
        vectors = normalize(self._vectors([lesson.query for lesson in batch]))
        alike = torch.tensor([[bool(a.answer & b.answer) for a in batch] for b in batch], device=vectors.device)
        errors, pairs = (vectors @ vectors.T - alike.float()).square(), torch.ones_like(alike).triu(1)
        # Pairs that are alike weigh as much as those that are not, however few they are.
        means = [(errors * some).sum() / some.sum().clamp(min=1) for some in (pairs & alike, pairs & ~alike)]
        return torch.stack(means).mean() * len(batch)

    def _windows(self, query: Query) -> list[list[Token]]:
        return [self.tokenizer.framed([*map(Token, self.tokenizer.ids(text)[: self.room])]) for text in query.segments]

    def _vectors(self, queries: Sequence[Query]) -> torch.Tensor:
        """The mean of a text's token vectors. A pair gives u, v and |u - v|, as in Sentence-BERT."""
        windows = [window for query in queries for window in self._windows(query)]
        vectors = normalize(self._means(windows) if self.is_tuned else torch.cat(list(map(self._frozen_mean, windows))))
        parts = vectors.reshape(len(queries), -1, vectors.shape[1]).unbind(1)
        return torch.cat([*parts, *([(parts[0] - parts[1]).abs()] if len(parts) == 2 else [])], dim=1)

    def _means(self, windows: Sequence[Window]) -> torch.Tensor:
        return torch.stack([state.float().mean(0) for state in self.states(windows)])

    def _frozen_mean(self, window: Window) -> torch.Tensor:
        return remembered(self.checkpoint, ("mean", *(token.id for token in window)), lambda: self._means([window]))

    def rows(self, queries: Sequence[Query]) -> Any:
        self.eval()
        cut = [any(len(self.tokenizer.ids(text)) > self.room for text in query.segments) for query in queries]
        self.notes["items_cut"] = sum(cut)
        with torch.inference_mode(), self.hardware.autocast():
            return torch.cat([self._vectors(chunk) for chunk in in_chunks(queries)]).cpu().numpy()

    def state(self) -> dict[str, Any]:
        return {}
