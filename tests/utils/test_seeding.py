import random

import numpy as np
import pytest
import torch

from clues_eval.utils.seeding import seeded


def draw():
    return random.random(), np.random.random(), torch.rand(1).item()


def test_the_seed_decides_all_three_generators_and_the_callers_go_on_undisturbed():
    with seeded(1):
        expected = [draw(), draw()]
    with seeded(1):
        found = [draw()]
        with pytest.raises(KeyError), seeded(2):
            assert not set(draw()) & set(expected[0])
            raise KeyError
        found.append(draw())
    assert found == expected
