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
        groups = [(one,) for one in inputs] if hardware.is_cpu else [tuple(inputs)]
        return [result for group in groups for result in self._entry((hardware, name, group), list(group), compute)]

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0

    def _entry(self, key: Hashable, inputs: list[Key], compute: Callable[[list[Key]], list[Tensors]]) -> list[Tensors]:
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        with torch.inference_mode(False), torch.no_grad():  # training cannot use a tensor from inference mode
            results = [tuple(tensor.cpu() for tensor in result) for result in compute(inputs)]
        storages = (tensor.untyped_storage() for result in results for tensor in result)
        size = sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())
        if size <= self.max_bytes:
            self._entries[key], self._bytes = (results, size), self._bytes + size
        while self._bytes > self.max_bytes:
            self._bytes -= self._entries.popitem(last=False)[1][1]
        return results


ACTIVATIONS = ActivationCache(2 * 2**30)
