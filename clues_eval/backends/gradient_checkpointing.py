"""Gradient checkpointing: a layer keeps only its inputs, and runs again in the backward pass (Chen et al. 2016)."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from clues_eval.backends import hooks
from clues_eval.backends.hardware import Hardware


@contextmanager
def recomputing(model: Any, layers: Iterable[torch.nn.Module], hardware: Hardware) -> Iterator[None]:
    """Checkpoint these layers of a model for a while. Their gradients stay the same, since dropout draws the same."""

    def checkpointed(forward: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        # The backward pass runs after the blocks that chose the kernels and the attention function have ended.
        variables, attention = copy_context(), model.config.get_text_config()._attn_implementation

        def run(*inputs: Any) -> Any:
            with hardware.precision(), hooks.attention_implementation(model, attention):
                return variables.run(forward, *inputs, **named)

        return checkpoint(run, *arguments, use_reentrant=False)

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(hooks.replaced_forward(layer, partial(checkpointed, layer.forward)))
        yield
