from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from clues_eval.methods.base import WithModel
from clues_eval.methods.linear import Features, Linear
from clues_eval.types import Query


class Embed(WithModel, Linear):
    """Logistic regression over a frozen sentence-embedding model."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"

    name: ClassVar[str] = "embed"

    def features(self, queries: Sequence[Query], state: Mapping[str, Any] | None) -> Features:
        from clues_eval.models.embedding import Embedder

        return Embedder(self.checkpoint())
