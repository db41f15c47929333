"""A cache of what frozen weights compute from a text, which later cells reuse. It holds nothing learned from labels."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import torch

from clues_eval.backends.hardware import Hardware

Key = TypeVar("Key", bound=Hashable)
Tensors = tuple[torch.Tensor, ...]


class ActivationCache:
    """Tensors in main memory, by model and input. The least recently used go first when it is full."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self._bytes = max_bytes, 0
        self._entries: OrderedDict[Hashable, tuple[list[Tensors], int]] = OrderedDict()

    def get(
        self, hardware: Hardware, name: Hashable, inputs: Sequence[Key], compute: Callable[[list[Key]], list[Tensors]]
    ) -> list[Tensors]:
        """Return `compute(inputs)`, computing only what is not cached. `name` must identify the model and `compute`.

        A batch rounds differently from its texts alone, and a cell's result must not depend on the cells before it.
        So an entry is always computed from exactly its key: on a CPU one text, and on a GPU the whole list.
        """
        results: list[Tensors] = []
        for group in [(one,) for one in inputs] if hardware.is_cpu or not inputs else [tuple(inputs)]:
            key = hardware, name, group
            results += self._look_up(key) or self._store(key, _computed(compute, list(group)))
        return results

    def get_each(
        self, hardware: Hardware, name: Hashable, inputs: Sequence[Key], compute: Callable[[list[Key]], list[Tensors]]
    ) -> list[Tensors]:
        """As `get`, for a `compute` that gives an input the same result whatever other inputs it is given."""
        found = {one: cached[0] for one in inputs if (cached := self._look_up((hardware, name, (one,))))}
        if missing := [one for one in dict.fromkeys(inputs) if one not in found]:
            for one, result in zip(missing, _computed(compute, missing), strict=True):
                found[one] = result
                self._store((hardware, name, (one,)), [result])
        return [found[one] for one in inputs]

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0

    def _look_up(self, key: Hashable) -> list[Tensors] | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def _store(self, key: Hashable, results: list[Tensors]) -> list[Tensors]:
        storages = (tensor.untyped_storage() for result in results for tensor in result)
        size = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
        if size <= self.max_bytes:
            self._entries[key], self._bytes = (results, size), self._bytes + size
        while self._bytes > self.max_bytes:
            self._bytes -= self._entries.popitem(last=False)[1][1]
        return results


def _computed(compute: Callable[[list[Key]], list[Tensors]], inputs: list[Key]) -> list[Tensors]:
    with torch.inference_mode(False), torch.no_grad():  # training cannot use a tensor from inference mode
        return [tuple(tensor.cpu() for tensor in result) for result in compute(inputs)]


ACTIVATIONS = ActivationCache(3 * 2**30)
