"""Seeding the global random generators."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's, numpy's and, if it is loaded, torch's global generator. The caller's states are restored after."""
    import numpy as np

    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            # Reading a GPU's state would start CUDA, which a method that runs on the CPU must not pay for.
            gpus = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
            restore.enter_context(torch.random.fork_rng(devices=range(gpus)))
            torch.manual_seed(seed)
        yield
