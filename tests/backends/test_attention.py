"""Attention by plain products gives what torch's fused kernel gives."""

import pytest
import torch
from torch.nn import functional

from clues_eval.backends.attention import attend

ROWS, KEYS, WIDTH = 3, 8, 4


@pytest.mark.parametrize("heads", [(), (2,)], ids=["one head", "several heads"])
@pytest.mark.parametrize("masked", range(1, KEYS + 1))
def test_a_mask_of_any_length_applies_to_the_last_keys(heads, masked):
    generator = torch.Generator().manual_seed(masked)
    queries, keys, values = (torch.randn(*heads, count, WIDTH, generator=generator) for count in (ROWS, KEYS, KEYS))
    mask = torch.randn(ROWS, masked, generator=generator)
    whole_mask = functional.pad(mask, (KEYS - masked, 0))
    expected = functional.scaled_dot_product_attention(queries, keys, values, whole_mask, scale=1)
    torch.testing.assert_close(attend(queries, keys, values, mask), expected)
