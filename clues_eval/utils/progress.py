"""Warnings, progress messages and progress bars.

Messages go to the logger `clues_eval`. The command line prints all of them on standard error. In Python only the
warnings are shown, and `logging.getLogger("clues_eval").setLevel(logging.ERROR)` silences those and the bars.
"""

import html
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
Bar = AbstractContextManager[Callable[[], None]]
logger = logging.getLogger("clues_eval")


def _no_bar(description: str, total: int) -> Bar:
    return nullcontext(lambda: None)


_new_bar: ContextVar[Callable[[str, int], Bar]] = ContextVar("new_bar", default=_no_bar)
_deadline = ContextVar("deadline", default=math.inf)


def note(message: str) -> None:
    """Log something that the user should know, such as a guess or a skipped row, as a warning."""
    logger.warning(message)


def info(message: str) -> None:
    """Log routine progress, which the command line prints and Python does not."""
    logger.info(message)


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces sys.stderr in order to print above itself.
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def printing_messages() -> Iterator[None]:
    """Print every message on standard error, once, even if an adapter has configured logging for itself."""
    handler, level, propagate = _StandardError(), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def bars() -> Iterator[None]:
    """Let `counter` and `track` draw bars inside this block, in a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    if not logger.isEnabledFor(logging.WARNING) or not (console.is_jupyter or console.is_terminal):
        yield
    elif console.is_jupyter:
        with _set(_new_bar, _notebook_bar):
            yield
    else:
        label = TextColumn("{task.description}", markup=False)
        columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        display = Progress(*columns, console=console, transient=True, redirect_stdout=False, speed_estimate_period=3600)
        new_bar: Callable[[str, int], Bar] = partial(_terminal_bar, display)
        with display, _set(_new_bar, new_bar):
            yield


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def _terminal_bar(display: "Progress", description: str, total: int) -> Iterator[Callable[[], None]]:
    bar = display.add_task(description, total=total)
    try:
        yield lambda: display.advance(bar)
    finally:
        display.remove_task(bar)


@contextmanager
def _notebook_bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """One output that is updated in place, with no bars inside it. rich's own would need ipywidgets."""
    handle, done = sys.modules["IPython.display"].DisplayHandle(), 0

    def content() -> dict[str, str]:
        words = f"{done}/{total} {description}"
        bar = f'<progress value="{done}" max="{total}"></progress> {html.escape(words)}'
        return {"text/plain": words, "text/html": bar}

    def advance() -> None:
        nonlocal done
        done += 1
        handle.update(content(), raw=True)

    handle.display(content(), raw=True)
    with _set(_new_bar, _no_bar):
        yield advance


def counter(description: str, total: int) -> Bar:
    """A context manager that shows a bar of `total` steps, and gives the function that moves it one step."""
    return (_new_bar.get() if total else _no_bar)(description, total)


def track(steps: Sequence[T], description: str) -> Iterator[T]:
    """Iterate over the steps under a progress bar, and within any `time_limit`."""
    with counter(description, len(steps)) as advance:
        for step in steps:
            if time.monotonic() >= _deadline.get():
                raise OutOfTime
            yield step
            advance()


class OutOfTime(Exception):
    """The `time_limit` has passed."""


def time_limit(seconds: float) -> AbstractContextManager[None]:
    """Inside this block, `track` raises `OutOfTime` at the first step that starts too late."""
    return _set(_deadline, time.monotonic() + seconds)


def duration(seconds: float) -> str:
    """A length of time, rounded for a message."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
