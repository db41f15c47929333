"""The CPU's linear layers give what torch's public ones give."""

import copy

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from clues_eval.backends import GenerativeLM, kernels
from clues_eval.backends.tuning import unfreeze
from clues_eval.backends.usage import recording_fallbacks


def output_and_gradients(model, inputs, dtype):
    inputs = inputs.clone().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bfloat16"):
        output = model(inputs)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return [output, *torch.autograd.grad(output.square().sum(), [inputs, *trained])]


@pytest.mark.parametrize("rows", [1, 37])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_outputs_and_gradients_equal_torchs_own_frozen_or_not(monkeypatch, dtype, rows):
    monkeypatch.setattr(kernels, "suits_onednn", lambda few_rows: True)
    torch.manual_seed(0)
    plain = torch.nn.Sequential(torch.nn.Linear(24, 40), torch.nn.Linear(40, 8, bias=False))
    if dtype == "float32":
        plain.append(Conv1D(16, 8))
    fast, inputs = copy.deepcopy(plain.requires_grad_(False)), torch.randn(1, rows, 24)
    kernels.install(fast, "cpu", dtype)
    assert not {type(layer) for layer in fast} & {torch.nn.Linear, Conv1D}
    for _ in ("frozen", "unfrozen and changed"):
        torch.testing.assert_close(*(output_and_gradients(model, inputs, dtype) for model in (fast, plain)))
        for model in (fast, plain):
            unfreeze(model.parameters())
            model[0].weight.data *= 2


def test_a_weight_is_rounded_once_for_all_copies_until_it_is_unfrozen():
    shared, inputs = torch.nn.Linear(8, 4).requires_grad_(False), torch.randn(3, 8)
    kernels.install(shared, "cpu", "bfloat16")
    own = copy.deepcopy(shared, {id(p): torch.nn.Parameter(p.data, False) for p in shared.parameters()})
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        before = shared(inputs)
    assert (own.rounded_weight.packed is not None) == (kernels.native_bfloat16() and kernels.has_onednn())
    torch.testing.assert_close(output_and_gradients(own, inputs, "bfloat16")[0], before)
    assert shared.rounded_weight.rounded.dtype == torch.bfloat16
    unfreeze(own.parameters())
    own.weight.data.zero_()
    assert torch.equal(output_and_gradients(own, inputs, "bfloat16")[0][0], own.bias.bfloat16())
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(own(inputs)[0], own.bias.bfloat16())


@pytest.mark.parametrize("native", [True, False])
def test_logits_stay_in_float32_under_a_lower_precision(tiny, monkeypatch, native):
    monkeypatch.setattr(kernels, "native_bfloat16", lambda: native)
    with recording_fallbacks() as fallbacks:
        exact, rounded = (GenerativeLM(tiny("llama"), dtype=dtype, device="cpu") for dtype in ("float32", "bfloat16"))
    assert any("no bfloat16 instructions" in line for line in fallbacks) != native
    assert rounded.model.dtype == torch.bfloat16
    head, states = rounded.model.get_output_embeddings(), torch.randn(2, 3, 32).bfloat16()
    torch.testing.assert_close(head(states), states.float() @ head.weight.float().T, atol=1e-4, rtol=1e-4)
    scores = [model.score(["The rain"], [" fell", " rose up"]) for model in (exact, rounded)]
    assert 0 < (scores[0] - scores[1]).abs().max() < 0.3
