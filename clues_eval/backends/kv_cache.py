"""A causal model's attention over one copy of what it has read.

The library's cache copies all keys and values at each step, and again for each group of heads that shares them.
"""

from typing import Any

import torch
from transformers import AttentionInterface

from clues_eval.backends.passes import attending

_NAME = "clues_eval_in_place"
_SPARE_TOKENS = 1024


class KeysAndValues:
    def __init__(self) -> None:
        self._layers: dict[torch.nn.Module, torch.Tensor] = {}
        self._start = 0

    def forward(self, model: Any, start: int, **inputs: Any) -> Any:
        """The new tokens follow the first `start` that were read, and replace any others."""
        self._start = start
        with attending(model, _NAME):
            return model(**inputs, use_cache=False, keys_and_values=self)

    def extended(self, layer: torch.nn.Module, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        start, end = self._start, self._start + keys.shape[2]
        stored = self._layers.get(layer)
        if stored is None or stored.shape[3] < end:
            larger = keys.new_empty(2, *keys.shape[:2], end + _SPARE_TOKENS, keys.shape[3])
            if stored is not None:
                larger[:, :, :, :start] = stored[:, :, :, :start]
            stored = self._layers[layer] = larger
        stored[0, :, :, start:end], stored[1, :, :, start:end] = keys, values
        return stored[:, :, :, :end]


def _attend(
    layer: torch.nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    keys_and_values: KeysAndValues,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    keys, values = keys_and_values.extended(layer, keys, values)
    mixed = torch.nn.functional.scaled_dot_product_attention(
        queries, keys, values, attention_mask, is_causal=attention_mask is None, scale=scaling, enable_gqa=True
    )
    return mixed.transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attend)
