"""Gradient checkpointing keeps fewer activations, and changes no weight."""

import pytest
import torch

from clues_eval import load_method
from tests.support import cli, examples


def fitted(family, task, **settings):
    """The trained weights, and how many values were kept for the backward passes."""
    sizes = []

    def keep(tensor):
        sizes.append(tensor.numel())
        return tensor.detach()

    method = load_method(family, epochs=2, stop_loss=0, learning_rate=1e-3, **settings)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        return method.fit(task.info, examples(task)[:3], 0).state_dict(), sum(sizes)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("family", "name", "kind", "tuning"),
    [
        ("classic-ft", "headless", "reading", "full"),  # this model and gpt2 have dropout
        ("classic-ft", "headless", "sentiment", "top"),
        ("classic-ft", "headless", "entities", "lp-ft"),
        ("classic-ft", "albert", "sentiment", "full"),
        ("classic-ft", "t5", "sentiment", "full"),
        ("prompt-ft", "roberta", "sentiment", "soft-prompt"),
        ("prompt-ft", "modernbert", "entities", "full"),
        ("prompt-ft", "gpt2", "sentiment", "lora"),
        ("prompt-ft", "llama", "reading", "full"),
    ],
)
def test_it_keeps_fewer_activations_and_trains_the_same_weights(tiny, starter, family, name, kind, tuning, dtype):
    settings = {"model": tiny(name), "tuning": tuning, "layers": 1, "dtype": dtype}
    usual, usually_kept = fitted(family, starter[kind], **settings)
    weights, kept = fitted(family, starter[kind], gradient_checkpointing=True, **settings)
    torch.testing.assert_close(weights, usual, rtol=0, atol=0)
    assert kept < usually_kept


def test_a_run_resumes_with_it(tiny, tmp_path):
    run = ["run", "classic-ft", "--model", tiny("bert"), "--set", "epochs=1", "--out", tmp_path]
    grid = ["--suite", "starter", "--tasks", "sentiment", "--shots", 10]
    cli(*run, *grid, "--splits", 1)
    [first] = tmp_path.glob("sentiment/*.json")
    written = first.stat().st_mtime_ns
    cli(*run, *grid, "--splits", "1,2", "--set", "gradient_checkpointing=true")
    assert len(list(tmp_path.glob("sentiment/*.json"))) == 2
    assert first.stat().st_mtime_ns == written
