"""One vector for a query, from a frozen encoder."""

from collections.abc import Sequence
from typing import Any

import torch

from clues_eval.errors import InputError
from clues_eval.models.checkpoint import Checkpoint
from clues_eval.models.encoder import in_chunks
from clues_eval.models.passes import encode
from clues_eval.types import Query


class Embedder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.config.is_encoder_decoder:
            raise InputError(f"embed takes an encoder, and {checkpoint.name!r} is an encoder-decoder")
        self.checkpoint = checkpoint
        self.model, self.tokenizer = checkpoint.frozen("none"), checkpoint.tokenizer
        self.room = checkpoint.window - len(self.tokenizer.opening) - len(self.tokenizer.closing)
        self.items_cut = 0

    def __call__(self, queries: Sequence[Query]) -> Any:
        """The mean of a text's token vectors. A pair gives u, v and |u - v|, as in Sentence-BERT."""
        texts = [[self.tokenizer.ids(segment) for segment in query.segments] for query in queries]
        self.items_cut = sum(any(len(ids) > self.room for ids in some) for some in texts)
        rows = [[*self.tokenizer.opening, *ids[: self.room], *self.tokenizer.closing] for some in texts for ids in some]
        with torch.inference_mode():
            means = [state.float().mean(0) for some in in_chunks(rows) for state in encode(self.model, some)]
        vectors = torch.nn.functional.normalize(torch.stack(means))
        parts = vectors.reshape(len(queries), -1, vectors.shape[1]).unbind(1)
        contrast = [(parts[0] - parts[1]).abs()] if len(parts) == 2 else []
        return torch.cat([*parts, *contrast], dim=1).cpu().numpy()

    def state(self) -> dict[str, Any]:
        return {}

    def facts(self) -> dict[str, Any]:
        return self.checkpoint.facts(self.model) | {"items_cut": self.items_cut}
