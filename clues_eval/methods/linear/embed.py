"""The method `embed`: logistic regression over sentence embeddings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from clues_eval.methods.base import WithModel
from clues_eval.methods.linear.base import Features, Linear
from clues_eval.protocol import Example, TaskInfo

if TYPE_CHECKING:
    from clues_eval.methods.linear.embedding import EmbeddingFeatures


class Embed(WithModel, Linear):
    """Logistic regression over a sentence-embedding model, frozen or first tuned as in SetFit."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    contrastive: bool = False

    name: ClassVar[str] = "embed"
    added: ClassVar[set[str]] = {"contrastive"}

    @property
    def stores_features(self) -> bool:
        return not self.contrastive

    def version_on(self, task: TaskInfo) -> int | None:
        """Version 1 took the mean of the token vectors, whatever modules and length a checkpoint declared."""
        from clues_eval.backends.first_release import had_other_length

        checkpoint = self.checkpoint()
        return 2 if checkpoint.is_sentence_transformer or had_other_length(checkpoint, None) else None

    def features(self, task: TaskInfo, train: Sequence[Example], seed: int) -> Features:
        features = self._frozen_features(own_pooling=not self._as_first_released)
        if self.contrastive:
            features.tune(train, seed)
        return features

    def restored(self, state: Mapping[str, Any]) -> Features:
        return self._frozen_features(state.get("own_pooling", False))

    def _frozen_features(self, own_pooling: bool) -> "EmbeddingFeatures":
        from clues_eval.backends import SentenceEncoder
        from clues_eval.backends.first_release import FirstReleaseSentenceEncoder
        from clues_eval.methods.linear.embedding import EmbeddingFeatures

        return EmbeddingFeatures((SentenceEncoder if own_pooling else FirstReleaseSentenceEncoder)(self.checkpoint()))
