"""Progress and warnings, on standard error: bars in a terminal, plain lines in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)
_deadline = ContextVar("deadline", default=math.inf)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def bars() -> Iterator[None]:
    """Inside this block `track` draws bars, if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=3600,
        disable=not console.is_terminal,
    ) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


class OutOfTime(Exception):
    pass


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Inside this block, `track` raises `OutOfTime` at the first step that starts too late."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def _in_time(steps: Sequence[T]) -> Iterator[T]:
    for step in steps:
        if time.monotonic() >= _deadline.get():
            raise OutOfTime
        yield step


@contextmanager
def counter(description: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, and the function that moves it one step."""
    display = _display.get()
    if display is None:
        yield lambda: None
        return
    bar = display.add_task(description, total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)


def track(steps: Sequence[T], description: str) -> Iterator[T]:
    with counter(description, len(steps)) as advance:
        for step in _in_time(steps):
            yield step
            advance()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
