"""A record of which models a method has asked the back ends for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_models: ContextVar[list[str] | None] = ContextVar("models", default=None)


@contextmanager
def recording_models() -> Iterator[list[str]]:
    """Collect the name of each model that is used inside the block, in order of first use."""
    models: list[str] = []
    token = _models.set(models)
    try:
        yield models
    finally:
        _models.reset(token)


def record_model(name: str) -> None:
    """Add a model to the record that is being kept, if there is one."""
    models = _models.get()
    if models is not None and name not in models:
        models.append(name)
