"""What frozen weights compute from a text, kept for later cells. Nothing learned from labels may enter."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from cachetools import LRUCache

from clues_eval.backends.checkpoint import Checkpoint

T = TypeVar("T", bound=torch.Tensor | tuple[torch.Tensor, ...])
_MOST_BYTES = 2 * 2**30


def _size(value: Any) -> int:
    return sum(map(_size, value)) if isinstance(value, tuple) else int(value.untyped_storage().nbytes())


_kept: LRUCache[Hashable, Any] = LRUCache(_MOST_BYTES, _size)


def remembered(checkpoint: Checkpoint, key: Hashable, compute: Callable[[], T]) -> T:
    """`key` has to name all that `compute` reads. So it computes one text alone: a batch would round differently."""
    value: T | None = _kept.get((checkpoint, key))
    if value is None:
        # Training may follow, and cannot use a tensor from inference mode.
        with torch.inference_mode(False), torch.no_grad(), checkpoint.autocast():
            value = compute()
        if _size(value) <= _kept.maxsize:
            _kept[checkpoint, key] = value
    return value


def forget() -> None:
    _kept.clear()
