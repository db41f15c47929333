"""How release 0.1 ran models, where that differs from today. Methods saved then must still predict as they did.

It chose its paths by these lists of names. Nothing else here may depend on a name.
"""

from functools import cached_property

import torch

from clues_eval.backends.checkpoint import Checkpoint
from clues_eval.backends.masked import MaskedLM
from clues_eval.backends.sentence import SentenceEncoder

_KNOWN_HEAD = {"bert", "camembert", "roberta", "xlm-roberta"}
_PACKED = _KNOWN_HEAD | {"distilbert"}


def was_packed(checkpoint: Checkpoint) -> bool:
    """Whether it packed this model's inputs, and ran its frozen layers without dropout."""
    return checkpoint.config.model_type in _PACKED and not getattr(checkpoint.config, "is_decoder", False)


def had_known_head(checkpoint: Checkpoint) -> bool:
    """Whether it ran this model's masked-word head alone. Others took a dummy pass, which drew dropout masks."""
    return checkpoint.config.model_type in _KNOWN_HEAD


def was_taken_for_masked(checkpoint: Checkpoint) -> bool:
    """Whether it took this model for a masked one, as it did any with a mask token."""
    return not checkpoint.is_seq2seq and checkpoint.tokenizer.pretrained.mask_token is not None


def skipped_logit_scaling(checkpoint: Checkpoint) -> bool:
    """Whether the model soft-caps or scales its logits, which fine-tuning left out."""
    names = ("final_logit_softcapping", "logit_scale", "logits_scaling")
    return any(getattr(checkpoint.config.get_text_config(), name, None) for name in names)


def had_other_length(checkpoint: Checkpoint, requested: int | None) -> bool:
    """Whether it read a different number of tokens at once."""
    config = checkpoint.config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None)
    if positions and "roberta" in config.model_type:
        positions -= 2
    limits = (positions, checkpoint.tokenizer.pretrained.model_max_length)
    most = min((int(limit) for limit in limits if limit and limit < 10**6), default=512)
    return min(requested or most, most) != checkpoint.max_length(requested)


class FirstReleaseMaskedLM(MaskedLM):
    """A masked model that batches, and so draws its dropout masks, as it did then."""

    @cached_property
    def can_pack(self) -> bool:
        return was_packed(self.checkpoint)

    @cached_property
    def _layer_tuple_length(self) -> int | None:
        return 0 if was_packed(self.checkpoint) else None

    def log_probs(self, states: torch.Tensor) -> torch.Tensor:
        if self.model.training and not had_known_head(self.checkpoint):
            with torch.no_grad():
                self.model.base_model(input_ids=torch.zeros((1, 1), dtype=torch.long, device=states.device))
        return super().log_probs(states)


class FirstReleaseSentenceEncoder(SentenceEncoder):
    """The mean of the token vectors, whatever pooling the checkpoint declares."""

    def _uses_own_modules(self) -> bool:
        return False
