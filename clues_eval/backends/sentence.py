"""The back end that turns each text into one vector."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch.nn.functional import normalize

from clues_eval.backends.batching import map_batches
from clues_eval.backends.cache import ACTIVATIONS, Tensors
from clues_eval.backends.checkpoint import Head
from clues_eval.backends.encoder import Encoder, as_list
from clues_eval.backends.pretrained import PretrainedModel


class SentenceEncoder(PretrainedModel):
    """A sentence-embedding model.

    A checkpoint that sentence-transformers saved is loaded by that library, with its own pooling, dense layers,
    length limit and default prompt. Any other encoder gives the mean of its token vectors.

    Example:
        >>> SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2").embed(["A fine film.", "Dull."]).shape
        torch.Size([2, 384])
    """

    head: ClassVar[Head] = "sentence"
    _encoder: Encoder | None = None

    def _load(self) -> Any:
        if self._uses_own_modules():
            model = super()._load()
            self.max_length = min(self.max_length, model.max_seq_length or self.max_length)
            return model
        self._encoder = Encoder(self.checkpoint, max_length=self.max_length)
        self._encoder.num_frozen_layers = 0  # the mean is cached here, and is far smaller than the token vectors
        return self._encoder.model

    def _uses_own_modules(self) -> bool:
        return self.checkpoint.is_sentence_transformer

    def embed(self, texts: Sequence[str]) -> torch.Tensor:
        """Return a vector of unit length for each text, as (texts, width). Long texts are cut."""
        if self.num_frozen_layers is not None:
            return torch.stack(self._vectors(as_list(texts)))

        def compute(some: list[str]) -> list[Tensors]:
            return [(vector,) for vector in self._vectors(some)]

        name = "sentence", self._encoder is None, self.max_length
        found = ACTIVATIONS.get(self.checkpoint, name, as_list(texts), compute)
        return torch.stack([vector for (vector,) in found]).to(self.checkpoint.device)

    def add_soft_prompt(self, length: int = 20) -> None:
        """Not offered for sentence embeddings."""
        raise ValueError("a SentenceEncoder takes no soft prompt; use unfreeze() or add_lora()")

    def _vectors(self, texts: Sequence[str]) -> list[torch.Tensor]:
        if self._encoder:
            return [normalize(states.mean(0), dim=0) for states in self._encoder.encode(texts)]
        lengths = [min(self.tokenizer.length(text), self.max_length) for text in texts] if len(texts) > 1 else [1]
        with self._running():
            return map_batches(self._through_own_modules, texts, lengths, self._padded_budget())

    def _through_own_modules(self, texts: list[str]) -> list[torch.Tensor]:
        prompt = self.model.prompts.get(self.model.default_prompt_name)
        texts = [text.encode(errors="replace").decode() for text in texts]  # a tokenizer refuses a lone surrogate
        features = self.model.preprocess(
            texts, prompt=prompt, processing_kwargs={"text": {"max_length": self.max_length}}
        )
        on_device = {name: v.to(self.checkpoint.device) if torch.is_tensor(v) else v for name, v in features.items()}
        return list(normalize(self.model(on_device)["sentence_embedding"].float()))
