"""Training only the word vectors that a few examples can reach. The others would only slow each step."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from clues_eval.backends.passes import packable


@contextmanager
def narrowed(model: Any, ids: Collection[int] | None) -> Iterator[None]:
    """Inside, the model holds rows for these tokens alone. It still takes and gives the whole vocabulary's ids.

    Any other token has no probability, so only differences between scores keep their value.
    """
    if ids is None or not packable(model.config) or not model.get_input_embeddings().weight.requires_grad:
        yield
        return
    reader, writer = model.get_input_embeddings(), model.get_output_embeddings()
    device, padding = reader.weight.device, reader.padding_idx
    kept = torch.tensor(sorted({0, padding or 0, *ids}), device=device)
    rows = torch.full((len(reader.weight),), len(kept), device=device)
    rows[kept] = torch.arange(len(kept), device=device)
    whole = {parameter: parameter.data for module in (reader, writer) if module for parameter in module.parameters()}

    def widen(module: Any, inputs: Any, logits: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(logits, (0, 1), value=-torch.inf)[..., rows]

    with ExitStack() as hooks:
        hooks.enter_context(reader.register_forward_pre_hook(lambda module, inputs: (rows[inputs[0]],)))
        if writer:
            hooks.enter_context(writer.register_forward_hook(widen))
        for parameter, values in whole.items():
            parameter.data = values[kept]
        reader.padding_idx = padding and int(rows[padding])
        try:
            yield
        finally:
            reader.padding_idx = padding
            for parameter, values in whole.items():
                parameter.data, parameter.grad = values.index_copy_(0, kept, parameter.data), None
