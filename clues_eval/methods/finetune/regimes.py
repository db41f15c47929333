"""Which weights training may change. A new head always may."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from clues_eval.backends.checkpoint import release
from clues_eval.backends.passes import layers_of
from clues_eval.methods.finetune.training import Objective


def tune_all(objective: Objective[Any]) -> None:
    release(objective.model)
    objective.pristine_layers = 0


def tune_top(objective: Objective[Any], top: int) -> None:
    layers = layers_of(objective.model.base_model)
    objective.pristine_layers = max(len(layers) - top, 0)
    release(layers[objective.pristine_layers :])


def tune_probe(objective: Objective[Any]) -> None:
    """Only a linear map over the frozen model's vectors: the new head, or else a correction ahead of its own."""
    objective.pristine_layers = len(layers_of(objective.model.base_model))
    if not hasattr(objective, "head"):
        writer = objective.model.get_output_embeddings()
        objective.head = probe = _Correction(writer.weight.shape[1]).to(writer.weight.device)
        writer.register_forward_pre_hook(lambda module, inputs: (probe(inputs[0]),))


class _Correction(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = torch.nn.Parameter(torch.zeros(width, width)), torch.nn.Parameter(torch.zeros(width))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return states + torch.nn.functional.linear(
            torch.nn.functional.normalize(states, dim=-1), self.weight, self.bias
        )


def tune_soft_prompt(objective: Objective[Any], length: int) -> None:
    """Vectors for new tokens ahead of the input, which start as those of common words (Lester et al. 2021)."""
    reader = objective.model.get_input_embeddings()
    size = len(reader.weight)
    objective.soft_prompt = torch.nn.Parameter(reader.weight[torch.randint(size // 25, size // 8, (length,))].clone())
    objective.lead_with(list(range(size, size + length)))
    look_up = reader.forward

    def with_prompt(ids: torch.Tensor) -> torch.Tensor:
        soft = objective.get_parameter("soft_prompt")[(ids - size).clamp(min=0)]
        return torch.where((ids >= size)[..., None], soft, look_up(ids.clamp(max=size - 1)))

    reader.forward = with_prompt


def tune_lora(objective: Objective[Any], top: int | None, rank: int) -> None:
    """Low-rank updates to each linear map of the top layers, or of all (Hu et al. 2022)."""
    from peft import LoraConfig, inject_adapter_in_model

    layers = layers_of(objective.model.base_model)
    objective.pristine_layers = max(len(layers) - top, 0) if top else 0
    for layer in layers[objective.pristine_layers :]:
        maps = {name: part for name, part in layer.named_modules() if isinstance(part, torch.nn.Linear | Conv1D)}
        transposed = any(isinstance(part, Conv1D) for part in maps.values())
        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(maps), fan_in_fan_out=transposed)
        inject_adapter_in_model(config, layer)
