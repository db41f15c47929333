"""Attention by bfloat16 matrix products on a CPU, and its use for an encoder's packed row of texts.

PyTorch's fused CPU kernel is no faster in bfloat16 than in float32 on AMD processors. Two plain products and a softmax
are nearly three times as fast, if their shapes are rounded up so that oneDNN can reuse the kernels that it compiles.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

from clues_eval.backends import kernels
from clues_eval.backends.batching import TokenBudget, make_batches
from clues_eval.backends.hooks import attention_implementation

_NAME = "clues_eval_by_block"
_BLOCK_TOKENS = 128  # short texts share a block, since each product has a fixed cost
_block_lengths: ContextVar[list[int]] = ContextVar("block_lengths")


def applies(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether `attend` takes the place of the fused kernel, for products of this dtype on this device."""
    return device.type == "cpu" and dtype == torch.bfloat16


def attend(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor, dropout: float = 0.0
) -> torch.Tensor:
    """Attention of (..., rows, width) queries that are already scaled. `mask` is added to the last keys' logits."""
    logits = kernels.matmul(queries, keys.mT)
    last_logits = logits if mask.shape[-1] == logits.shape[-1] else logits[..., -mask.shape[-1] :]
    last_logits += mask
    return kernels.matmul(kernels.dropout(logits.softmax(-1), dropout), values)


@contextmanager
def by_block(model: Any, lengths: Sequence[int]) -> Iterator[None]:
    """Attend block by block for a while, in a row that packs texts of these lengths. No text spans two blocks."""
    blocks = make_batches(lengths, TokenBudget(_BLOCK_TOKENS))
    token = _block_lengths.set([sum(lengths[index] for index in block) for block in blocks])
    try:
        with attention_implementation(model, _NAME):
            yield
    finally:
        _block_lengths.reset(token)


def _attention(
    layer: torch.nn.Module,
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    scaling: float | None = None,
    dropout: float = 0.0,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    dtype, lengths = kernels.product_dtype(values.dtype), _block_lengths.get()
    scaled = queries * (scaling or queries.shape[-1] ** -0.5)
    split = [states.squeeze(0).to(dtype).split(lengths, 1) for states in (scaled, keys, values)]
    outputs, start = [], 0
    for length, *block in zip(lengths, *split, strict=True):
        size, inside = kernels.round_up(length, 16), slice(start, start := start + length)
        mask = torch.zeros(size, size, dtype=dtype)
        mask[:, length:] = -torch.inf
        if attention_mask is not None:
            mask[:length, :length] = attention_mask[0, 0, inside, inside]
        block_queries, block_keys, block_values = (functional.pad(part, (0, 0, 0, size - length)) for part in block)
        outputs.append(attend(block_queries, block_keys, block_values, mask, dropout)[:, :length].transpose(0, 1))
    return torch.cat(outputs)[None].to(values.dtype), None


AttentionInterface.register(_NAME, _attention)
