from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from clues_eval.methods.base import WithModel
from clues_eval.methods.linear.base import Features, Linear
from clues_eval.protocol import Example, TaskInfo


class Embed(WithModel, Linear):
    """Logistic regression over a sentence-embedding model, frozen or first tuned as in SetFit."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    contrastive: bool = False

    name: ClassVar[str] = "embed"
    added: ClassVar[set[str]] = {"contrastive"}

    @property
    def stores_features(self) -> bool:
        return not self.contrastive

    def features(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Features:
        from clues_eval.methods.linear.embedding import Embedder

        embedder = Embedder(self.checkpoint())
        if self.contrastive:
            embedder.tune(train, seed)
        return embedder

    def restored(self, state: Mapping[str, Any]) -> Features:
        from clues_eval.methods.linear.embedding import Embedder

        return Embedder(self.checkpoint())
