"""Which weights training may change. A new head always may."""

from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from clues_eval.models.checkpoint import release
from clues_eval.models.passes import layers_of
from clues_eval.models.training import Objective


def tune_all(objective: Objective[Any]) -> None:
    release(objective.model)
    objective.pristine_layers = 0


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
