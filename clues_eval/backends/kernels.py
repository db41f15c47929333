"""The matrix products of linear layers on a CPU, by the fastest kernel that it has, and a faster dropout.

PyTorch multiplies float32 with MKL, which does not use AVX-512 on AMD processors, and it converts and repacks a
bfloat16 layer's weights on every call. oneDNN's linear operator avoids both. That operator is private, so the
public `torch.nn.functional.linear` takes its place wherever it is absent.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

_TYPICAL_ROWS = 256
_rounded_weights: ContextVar[dict[torch.nn.Module, torch.Tensor] | None] = ContextVar("rounded_weights", default=None)
"""Inside `bfloat16_products`, the bfloat16 copy of each trained layer's weight that has been used so far."""


@cache
def native_bfloat16() -> bool:
    """Whether this CPU has bfloat16 instructions. Without them bfloat16 is slower than float32."""
    return torch.backends.mkldnn.is_available() and _cpu_has("avx512_bf16")


@cache
def has_onednn() -> bool:
    """Whether this build of torch has oneDNN's private linear operators."""
    operators = ("_linear_pointwise", "_reorder_linear_weight")
    return torch.backends.mkldnn.is_available() and all(hasattr(torch.ops.mkldnn, name) for name in operators)


@cache
def onednn_for_float32() -> bool:
    """Whether oneDNN beats MKL in float32: on AMD's AVX-512 processors, which have bfloat16 but no AMX."""
    return has_onednn() and native_bfloat16() and not _cpu_has("amx_tile")


def _cpu_has(feature: str) -> bool:
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)())


@contextmanager
def bfloat16_products(enabled: bool = True) -> Iterator[None]:
    """Round the products of a float32 model's linear layers to bfloat16 for a while.

    Unlike autocast, this leaves other products alone, for which a kernel would be compiled at each new length.
    As with autocast, a weight is rounded once, so it must not change meanwhile.
    """
    token = _rounded_weights.set({} if enabled else None)
    try:
        yield
    finally:
        _rounded_weights.reset(token)


def product_dtype(weights: torch.dtype) -> torch.dtype:
    """The dtype in which a model with weights of this dtype multiplies at present."""
    return weights if _rounded_weights.get() is None else torch.bfloat16


def round_up(size: int, step: int) -> int:
    """The next multiple of `step`. oneDNN compiles a kernel for each shape, so sizes are rounded up."""
    return size + -size % step


def dropout(inputs: torch.Tensor, rate: float) -> torch.Tensor:
    """Dropout that draws 16 random bits for each value, which is several times faster than PyTorch's on a CPU."""
    if not rate:
        return inputs
    if (dropped := round(rate * 2**16)) == 2**16:
        return inputs * 0
    words = torch.empty(round_up(inputs.numel(), 4) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: inputs.numel()].view(inputs.shape)
    kept = draws.ge_(dropped - 2**15)
    return inputs * kept.to(inputs.dtype) / (1 - rate)


def pack(weight: torch.Tensor) -> torch.Tensor:
    """Copy an (outputs, inputs) weight matrix into the blocked layout that oneDNN multiplies fastest."""
    packed: torch.Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _TYPICAL_ROWS)
    return packed


def product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """Compute `rows @ weight.T + bias`, without gradients. The weight may be packed."""
    if weight.is_mkldnn or (rows.dtype == torch.float32 and onednn_for_float32()):
        result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
        return result
    if rows.dtype == torch.bfloat16 and not native_bfloat16():
        # Native kernels also add up in float32, so a bfloat16 run can go on here, at about float32's speed.
        return functional.linear(rows.float(), weight.float(), None if bias is None else bias.float()).bfloat16()
    return functional.linear(rows, weight, bias)


def matmul(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """Compute `left @ right`. A CPU without bfloat16 instructions multiplies in float32, and rounds the result."""
    return left @ right if native_bfloat16() else (left.float() @ right.float()).to(left.dtype)


class _PackedWeight:
    """The packed bfloat16 copy of a pretrained weight. All copies of a model share it until they unfreeze the layer."""

    def __init__(self, weight: torch.Tensor) -> None:
        self.address = weight.data_ptr()
        self.packed: torch.Tensor | None = None

    def __deepcopy__(self, memo: Any) -> "_PackedWeight":
        return self

    def of(self, weight: torch.Tensor, dtype: torch.dtype) -> torch.Tensor | None:
        # A CPU without bfloat16 multiplies rounded float32. Weights that are in bfloat16 to save memory get no copy.
        has_copy = has_onednn() if native_bfloat16() else weight.dtype == torch.float32
        if weight.data_ptr() != self.address or dtype != torch.bfloat16 or not has_copy:
            return None
        if self.packed is None:
            with torch.inference_mode(False):  # training may use it later
                rounded = weight.detach().to(dtype)
                self.packed = pack(rounded) if native_bfloat16() else rounded.float()
        return self.packed


class _LinearFunction(torch.autograd.Function):
    """A linear layer whose forward and backward products all run in the dtype of its input."""

    @staticmethod
    def forward(
        ctx: Any, rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, packed: torch.Tensor | None
    ) -> torch.Tensor:
        weight = weight.to(rows.dtype) if packed is None else weight
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None, weight)
        return product(rows, weight if packed is None else packed, None if bias is None else bias.to(rows.dtype))

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[torch.Tensor | None, ...]:
        (rows, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        return (
            product(gradient, weight.to(gradient.dtype).T) if needed[0] else None,
            product(gradient.T, rows.T) if needed[1] else None,
            gradient.sum(0, dtype=torch.float32) if needed[2] else None,
            None,
        )


def _linear(layer: Any, inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    dtype = product_dtype(weight.dtype)
    if not inputs.numel() or not (dtype == torch.bfloat16 or (dtype == torch.float32 and onednn_for_float32())):
        return functional.linear(inputs, weight, layer.bias)
    rows = inputs.reshape(-1, inputs.shape[-1]).to(dtype)
    count = len(rows)
    if padding := round_up(count, 1 if count < 16 else 16 if count < 256 else 32) - count:
        rows = functional.pad(rows, (0, 0, 0, padding))
    packed = layer.packed_weight.of(weight, dtype)
    if weight.requires_grad and (rounded := _rounded_weights.get()) is not None:
        weight = rounded[layer] if layer in rounded else rounded.setdefault(layer, weight.to(dtype))
    outputs: torch.Tensor = _LinearFunction.apply(rows, weight, layer.bias, packed)  # type: ignore[no-untyped-call]
    return outputs[:count].to(inputs.dtype).view(*inputs.shape[:-1], -1)


class _FastLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _linear(self, input, self.weight)


class _FastConv1D(Conv1D):  # type: ignore[misc]
    """GPT-2's linear layer, which stores its weight transposed."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return _linear(self, inputs, self.weight.T)


class _FastDropout(torch.nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return dropout(input, self.p if self.training else 0.0)


class _Float32Head(torch.nn.Linear):
    """An output layer that stays in float32. A bfloat16 logit near 20 moves in steps of 0.125, so labels would tie."""

    float32_weight: torch.Tensor | None

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        weight = self.weight if self.float32_weight is None else self.float32_weight
        if input.is_cpu and input.numel() and onednn_for_float32():
            rows = input.reshape(-1, input.shape[-1]).float()
            logits: torch.Tensor = _LinearFunction.apply(rows, weight, self.bias, None)  # type: ignore[no-untyped-call]
            return logits.view(*input.shape[:-1], len(weight))
        with torch.autocast(input.device.type, enabled=False):
            return functional.linear(input.float(), weight, None if self.bias is None else self.bias.float())


def install(model: Any, device: str, dtype: str) -> None:
    """Switch a freshly loaded model's linear layers to these kernels. Its parameters and their names stay."""
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    if dtype != "float32" and type(head) is torch.nn.Linear:
        head.__class__ = _Float32Head
        head.float32_weight = None if head.weight.dtype == torch.float32 else head.weight.float()  # type: ignore[assignment]
    if torch.device(device).type != "cpu" or not (dtype == "bfloat16" or onednn_for_float32()):
        return
    for module in model.modules():
        if faster := {torch.nn.Linear: _FastLinear, Conv1D: _FastConv1D}.get(type(module)):
            module.__class__, module.packed_weight = faster, _PackedWeight(module.weight)
        elif dtype == "bfloat16" and type(module) is torch.nn.Dropout:  # float32 runs keep their random draws
            module.__class__ = _FastDropout
