"""On which device a model runs, and in which precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from clues_eval.errors import InputError


@dataclass(frozen=True)
class Hardware:
    device: str
    dtype: str

    @staticmethod
    def choose(device: str, dtype: str) -> "Hardware":
        device = _best_device() if device == "auto" else _usable(device)
        if dtype == "auto":
            # On a CPU, bfloat16 is far slower without native support, and results would vary by machine.
            native = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
            dtype = "bfloat16" if native else "float32"
        return Hardware(device, dtype)

    def facts(self, model: torch.nn.Module) -> dict[str, Any]:
        return {
            "device": self.device,
            "dtype": self.dtype,
            "threads": torch.get_num_threads(),
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "trainable_parameters": sum(p.numel() for p in model.parameters() if p.requires_grad),
        }

    def autocast(self) -> AbstractContextManager[Any]:
        kind = torch.device(self.device).type
        return torch.autocast(kind, getattr(torch, self.dtype), enabled=self.dtype != "float32")


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _usable(device: str) -> str:
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # torch raises a different type for each back end
        raise InputError(f"the device {device!r} cannot be used here: {first_line(error)}") from None
    return device


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
