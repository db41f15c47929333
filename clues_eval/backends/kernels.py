"""Linear layers on a CPU, by the fastest kernel that it has, and an output layer that stays in float32.

PyTorch multiplies float32 with MKL, which leaves AVX-512 unused on AMD processors. In bfloat16 it rounds a frozen
weight and lays it out for the kernel again at every call. `benchmarks/fast_paths.py` measures what avoiding each gains.
"""

from functools import cache
from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

_USUAL_ROWS, _FEW_ROWS = 384, 256


@cache
def native_bfloat16() -> bool:
    """Whether this CPU has bfloat16 instructions. Without them bfloat16 is several times slower than float32."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and _cpu_has("avx512_bf16")


@cache
def suits_onednn(few_rows: bool = True) -> bool:
    """Whether oneDNN beats MKL here. With only AVX2 it does so for few rows, and never on Intel's CPUs with AMX."""
    capability = torch.backends.cpu.get_cpu_capability()
    if capability == "AVX2":
        return few_rows
    return capability == "AVX512" and not _cpu_has("amx_tile")


@cache
def has_onednn() -> bool:
    """Whether this build of torch has oneDNN's linear operator, which is private."""
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _cpu_has(feature: str) -> bool:
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)())


def _onednn_product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return result


class _OneDNNLinear(torch.autograd.Function):
    """`rows @ weight.T + bias` with gradients, which oneDNN's operator lacks."""

    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None, weight)
        return _onednn_product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[torch.Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias = ctx.needs_input_grad
        return (
            _onednn_product(gradient, weight.T) if for_rows else None,
            _onednn_product(gradient.T, rows.T) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def float32_linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """`torch.nn.functional.linear` in float32, whatever the dtypes of its arguments. Autocast must be off."""
    inputs, weight, bias = inputs.float(), weight.float(), None if bias is None else bias.float()
    few_rows = inputs.shape[:-1].numel() < _FEW_ROWS
    if not (inputs.is_cpu and inputs.numel() and suits_onednn(few_rows) and has_onednn()):
        return functional.linear(inputs, weight, bias)
    product = _OneDNNLinear.apply if torch.is_grad_enabled() else _onednn_product
    outputs: torch.Tensor = product(inputs.reshape(-1, inputs.shape[-1]), weight, bias)
    return outputs.view(*inputs.shape[:-1], len(weight))


class _RoundedWeight:
    """The rounded copies of a pretrained weight. All copies of a model share them until they unfreeze the layer."""

    def __init__(self, weight: torch.Tensor) -> None:
        self.address = weight.data_ptr()
        self.rounded: torch.Tensor | None = None
        self.packed: torch.Tensor | None = None

    def __deepcopy__(self, memo: Any) -> "_RoundedWeight":
        return self

    def of(self, weight: torch.Tensor) -> torch.Tensor:
        if weight.data_ptr() != self.address:
            return weight
        if self.rounded is None:
            with torch.inference_mode(False):  # training may use it later
                self.rounded = weight.detach().to(torch.get_autocast_dtype("cpu"))
        return self.rounded

    def packed_for(self, weight: torch.Tensor) -> torch.Tensor | None:
        """In oneDNN's own layout, which gives no gradients. A model that was loaded in bfloat16 gets no second copy."""
        if torch.is_grad_enabled() or weight.data_ptr() != self.address or weight.dtype != torch.float32:
            return None
        if self.packed is None and native_bfloat16() and has_onednn():
            with torch.inference_mode(False):
                rounded = weight.detach().to(torch.get_autocast_dtype("cpu")).contiguous()
                self.packed = torch.ops.mkldnn._reorder_linear_weight(rounded, _USUAL_ROWS)
        return self.packed


def _linear(layer: Any, inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    if not torch.is_autocast_enabled("cpu"):
        return float32_linear(inputs, weight, layer.bias).to(inputs.dtype)
    packed = layer.rounded_weight.packed_for(weight)
    if packed is None or not inputs.numel():
        return functional.linear(inputs, layer.rounded_weight.of(weight), layer.bias)
    return _onednn_product(inputs.to(packed.dtype), packed, None if layer.bias is None else layer.bias.to(packed.dtype))


class _FastLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _linear(self, input, self.weight)


class _FastConv1D(Conv1D):  # type: ignore[misc]
    """GPT-2's linear layer, which stores its weight transposed."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _linear(self, inputs, self.weight.T)


class _Float32Head(torch.nn.Linear):
    """An output layer that stays in float32. A bfloat16 logit near 20 moves in steps of 0.125, so labels would tie."""

    float32_weight: torch.Tensor | None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return float32_linear(input, self.weight if self.float32_weight is None else self.float32_weight, self.bias)


_FASTER = {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}


def is_plain_linear(module: torch.nn.Module) -> bool:
    """Whether a module is a linear map and nothing more, unlike the routers of some mixtures of experts."""
    return type(module) in (*_FASTER, *_FASTER.values())


def install(model: Any, device: str, dtype: str) -> None:
    """Switch a freshly loaded model's linear layers to these. Its parameters and their names stay."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    if dtype != "float32" and type(head) is torch.nn.Linear:
        head.__class__ = _Float32Head
        head.float32_weight = None if head.weight.dtype == torch.float32 else head.weight.float()  # type: ignore[assignment]
    if torch.device(device).type == "cpu":
        for module in model.modules():
            if type(module) in _FASTER:
                module.__class__, module.rounded_weight = _FASTER[type(module)], _RoundedWeight(module.weight)
