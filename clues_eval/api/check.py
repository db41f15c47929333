"""Checking that an adapter keeps the protocol."""

import html
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any

from clues_eval.data.suite import STARTER, Location, open_suite
from clues_eval.errors import InputError
from clues_eval.methods import build
from clues_eval.protocol import Method
from clues_eval.runner.conformance import check_method
from clues_eval.runner.evaluate import require_method
from clues_eval.runner.grid import supported_tasks
from clues_eval.utils.progress import bars, track


@dataclass(frozen=True, repr=False)
class CheckResult:
    """What `check` found. It is true if there is no problem, so a test can `assert` it.

    Attributes:
        method: The method's name.
        problems: For each task that was tried, its problems in plain words. The list is empty where there is none.
    """

    method: str
    problems: Mapping[str, Sequence[str]]

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not any(self.problems.values())

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"{mark:6}{task}{problem and ': '}{problem}" for mark, task, problem in self._rows()]
        return "\n".join([*lines, self._verdict()])

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">{}</td>'
        rows = ("".join(cell.format(html.escape(value)) for value in row) for row in self._rows())
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table><p>{html.escape(self._verdict())}</p>"

    def _rows(self) -> list[tuple[str, str, str]]:
        return [("FAIL" if one else "ok", task, one) for task, found in self.problems.items() for one in found or [""]]

    def _verdict(self) -> str:
        count = sum(map(len, self.problems.values()))
        return f"{self.method}: {count} problem(s) found." if count else f"{self.method} keeps the protocol."


def check(
    method: Method | type[Method] | str,
    suite: Location = STARTER,
    *,
    data: Location | None = None,
    tasks: Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> CheckResult:
    """Check that a method keeps the protocol, by fitting it four times on each task's smallest training set.

    It looks for wrong return types, nondeterminism, answers that depend on the order of the queries or on the other
    queries, and state that leaks from one fit into the next.

    Args:
        method: A method, its class, or a name as `load_method` takes it. A name is the strictest: its module is then
            loaded afresh for each probe, which also shows state that the very first fit leaves in a class or module.
        suite: A suite's name or folder.
        data: Where the suite's data is, if it is not in the usual place.
        tasks: The names of the tasks. Default: all that the method takes.
        settings: Constructor arguments, if `method` is a class or a name.

    Returns:
        The problems by task.

    Example:
        >>> assert clues_eval.check("tfidf", tasks=["sentiment"], settings={"analyzer": "char"})
    """
    name, construct = _constructor(method, dict(settings or {}))
    # Whatever a method prints is progress, not a result.
    with bars(), redirect_stdout(sys.stderr):
        require_method(first := construct())
        chosen = supported_tasks(first, open_suite(suite, data), tasks)
        return CheckResult(name, {task.name: check_method(construct, task) for task in track(chosen, "tasks")})


def _constructor(method: Any, settings: dict[str, Any]) -> tuple[str, Callable[[], Method]]:
    if isinstance(method, str):
        return method, partial(build, method, settings, fresh=True)
    if isinstance(method, type):
        return method.__name__, partial(method, **settings)
    if settings:
        raise InputError("settings need a method's name or class; an instance already has its own")
    return type(method).__name__, lambda: method
