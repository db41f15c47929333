"""Making parts of a frozen model trainable: its own weights, LoRA updates, a soft prompt or a linear probe."""

from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D


def unfreeze(module: torch.nn.Module) -> None:
    """Let a module's parameters be trained. They are copied first, since other cells share their memory."""
    for parameter in module.parameters():
        if not parameter.requires_grad:
            parameter.data = parameter.data.clone()
            parameter.requires_grad_(True)


def add_lora(layer: torch.nn.Module, rank: int) -> None:
    """Add a low-rank update to each linear map of a transformer layer (Hu et al. 2022)."""
    from peft import LoraConfig, inject_adapter_in_model

    maps = {name: part for name, part in layer.named_modules() if isinstance(part, torch.nn.Linear | Conv1D)}
    transposed = any(isinstance(part, Conv1D) for part in maps.values())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(maps), fan_in_fan_out=transposed)
    inject_adapter_in_model(config, layer)


def add_soft_prompt(model: Any, length: int) -> list[int]:
    """Add trainable embeddings for new tokens, and return the tokens' ids (Lester et al. 2021).

    peft's prompt embedding is looked up by id, since its model wrapper could not read packed or cached inputs.
    """
    from peft import PromptEmbedding, PromptTuningConfig

    table = model.get_input_embeddings()
    size, width = table.weight.shape
    common_words = torch.randint(size // 25, size // 8, (length,))
    config = PromptTuningConfig(num_virtual_tokens=length, token_dim=width, num_transformer_submodules=1)
    with torch.random.fork_rng(devices=[]):
        model.soft_prompt = PromptEmbedding(config, table)
    model.soft_prompt.embedding.weight = torch.nn.Parameter(table(common_words.to(table.weight.device)).clone())
    look_up = table.forward

    def with_prompt(ids: torch.Tensor) -> torch.Tensor:
        soft = model.soft_prompt((ids - size).clamp(min=0))
        return torch.where((ids >= size)[..., None], soft, look_up(ids.clamp(max=size - 1)))

    table.forward = with_prompt
    return list(range(size, size + length))


class OutputProbe(torch.nn.Module):
    """A linear correction of the hidden states, which it installs ahead of a model's own output layer."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        output_layer = model.get_output_embeddings()
        width, device = output_layer.weight.shape[1], output_layer.weight.device
        self.weight = torch.nn.Parameter(torch.zeros(width, width, device=device))
        self.bias = torch.nn.Parameter(torch.zeros(width, device=device))
        output_layer.register_forward_pre_hook(lambda module, inputs: (self(inputs[0]),))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return states + functional.linear(functional.normalize(states, dim=-1), self.weight, self.bias)
