"""Training only the token embeddings that a few examples can reach. The others would only slow each step."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def restricted_vocabulary(model: Any, ids: Collection[int]) -> Iterator[None]:
    """Keep only these tokens' rows of the input and output embeddings for a while.

    The model still takes and gives ids of the whole vocabulary. Every other token has no probability, so only
    differences between log-probabilities keep their value.
    """
    inputs, outputs = model.get_input_embeddings(), model.get_output_embeddings()
    device, padding = inputs.weight.device, inputs.padding_idx
    kept = torch.tensor(sorted({0, padding or 0, *ids}), device=device)
    rows = torch.full((len(inputs.weight),), len(kept), device=device)
    rows[kept] = torch.arange(len(kept), device=device)
    whole = {parameter: parameter.data for module in (inputs, outputs) if module for parameter in module.parameters()}

    def widen(module: Any, arguments: Any, logits: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(logits, (0, 1), value=-torch.inf)[..., rows]

    with ExitStack() as hooks:
        hooks.enter_context(inputs.register_forward_pre_hook(lambda module, arguments: (rows[arguments[0]],)))
        if outputs:
            hooks.enter_context(outputs.register_forward_hook(widen))
        for parameter, values in whole.items():
            parameter.data = values[kept]
        inputs.padding_idx = padding and int(rows[padding])
        try:
            yield
        finally:
            inputs.padding_idx = padding
            for parameter, values in whole.items():
                parameter.data, parameter.grad = values.index_copy_(0, kept, parameter.data), None
