"""A KV cache that holds one copy of a prefix for all the prompts that follow it, and the attention that reads it.

transformers' own cache copies the keys and values for each row of a batch, and again at each step.
"""

from contextvars import ContextVar
from typing import Any

import torch
from transformers import AttentionInterface

from clues_eval.backends.hooks import attention_implementation

_NAME = "clues_eval_shared_prefix"
_SPARE_TOKENS = 1024
_FEW_QUERIES = 256
_current: ContextVar["KVCache"] = ContextVar("kv_cache")


class KVCache:
    """The keys and values of one sequence of tokens, in which each token has its own position."""

    def __init__(self) -> None:
        self.layers: dict[torch.nn.Module, torch.Tensor] = {}
        self._positions = torch.zeros(0, dtype=torch.long)
        self._start = 0
        self._visible: torch.Tensor | None = None
        self._masks: dict[tuple[Any, ...], torch.Tensor] = {}

    def forward(
        self, model: Any, start: int, positions: torch.Tensor, visible: torch.Tensor | None, **inputs: Any
    ) -> Any:
        """Run the model on new tokens, which follow the first `start` cached ones and replace any others.

        `visible` is (new tokens, last tokens): which of the last tokens, the new ones included, each new one sees.
        It sees all that come before those. None means plain causal attention, for a first pass.
        """
        self._start, self._visible = start, visible
        self._positions = torch.cat([self._positions[:start].to(positions.device), positions])
        token = _current.set(self)
        try:
            with attention_implementation(model, _NAME):
                return model(**inputs, position_ids=positions[None], use_cache=False)
        finally:
            _current.reset(token)
            self._masks.clear()

    def extend(self, layer: torch.nn.Module, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """Store a layer's new keys and values, and return all of them as (2, 1, heads, tokens, width)."""
        start, end = self._start, self._start + keys.shape[2]
        stored = self.layers.get(layer)
        if stored is None or stored.shape[3] < end:
            larger = values.new_empty(2, *keys.shape[:2], end + _SPARE_TOKENS, keys.shape[3])
            if stored is not None:
                larger[:, :, :, :start] = stored[:, :, :, :start]
            stored = self.layers[layer] = larger
        stored[0, :, :, start:end], stored[1, :, :, start:end] = keys, values
        return stored[:, :, :, :end]

    def is_causal(self, window: int | None) -> bool:
        """Whether this pass needs no mask but the causal one."""
        return self._visible is None and (window is None or window >= len(self._positions))

    def mask(self, window: int | None, repeats: int, dtype: torch.dtype) -> torch.Tensor:
        """This pass's additive mask for layers with a given sliding window, with its rows repeated."""
        if (window, repeats, dtype) not in self._masks:
            keys, queries = self._positions, self._positions[self._start :, None]
            mask = torch.zeros(len(queries), len(keys), dtype=dtype, device=keys.device)
            visible = keys <= queries if self._visible is None else self._visible.to(keys.device)
            mask[:, len(keys) - visible.shape[1] :].masked_fill_(~visible, -torch.inf)
            if window is not None:
                mask.masked_fill_(keys <= queries - window, -torch.inf)
            self._masks[window, repeats, dtype] = mask.repeat(repeats, 1) if repeats > 1 else mask
        return self._masks[window, repeats, dtype]


def _attention(
    layer: torch.nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    if attention_mask is not None or any(others.get(name) is not None for name in ("s_aux", "position_bias")):
        raise NotImplementedError("this attention has a mask, sinks or a bias of its own")
    cache, attend = _current.get(), torch.nn.functional.scaled_dot_product_attention
    dtype = values.dtype
    if values.is_cpu:  # a CPU's bfloat16 attention compiles kernels for each new length
        values = values.float()
    keys, values = cache.extend(layer, keys, values)
    queries, (_, heads, count, width) = queries.to(values.dtype), queries.shape
    if cache.is_causal(sliding_window) and not softcap:
        mixed = attend(queries, keys, values, is_causal=True, scale=scaling, enable_gqa=True)
        return mixed.transpose(1, 2).contiguous().to(dtype), None
    # Query heads that share their keys are stacked, so that the keys are read once. On a CPU that pays only for a
    # few queries; on a GPU the fused kernel that takes a mask cannot share keys in any other way.
    repeats = heads // keys.shape[1] if softcap or count < _FEW_QUERIES or not queries.is_cpu else 1
    queries = queries.reshape(1, heads // repeats, repeats * count, width)
    mask = cache.mask(sliding_window, repeats, queries.dtype)
    if softcap:
        logits = (queries @ keys.mT * ((scaling or width**-0.5) / softcap)).tanh() * softcap + mask
        mixed = logits.softmax(-1, dtype=torch.float32).to(values.dtype) @ values
    else:
        mixed = attend(queries, keys, values, mask, scale=scaling, enable_gqa=queries.shape[1] != keys.shape[1])
    return mixed.reshape(1, heads, count, -1).transpose(1, 2).contiguous().to(dtype), None


AttentionInterface.register(_NAME, _attention)
