"""Keeping Python's cyclic garbage collector away from large data sets."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the cyclic collector while many objects without cycles are built.

    It would walk all of them again and again, which takes over a third of the time with 50,000 test items. Never run
    a method inside this block: a model that is held in a cycle must still be freed.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
