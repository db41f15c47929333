"""What goes to a worker, and what comes back."""

import os
import platform
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

from clues_eval.errors import AdapterError, CluesError, explain, origin
from clues_eval.protocol import Example, Method, Prediction, Query, TaskInfo
from clues_eval.runner.cell import run_cell

_LIBRARIES = ("clues_eval", "numpy", "sklearn", "torch", "transformers", "openai")


class Job(NamedTuple):
    task: TaskInfo
    train: Sequence[Example]
    queries: Sequence[Query]
    seed: int


class Done(NamedTuple):
    predictions: list[Prediction]
    facts: dict[str, Any]
    environment: dict[str, Any]


class Failed(NamedTuple):
    """In words, since an adapter's own exception may not survive the way back."""

    reason: str
    error: CluesError | None = None


class WorkerLost(Exception):
    """Its process ended. The next job starts another."""


class Worker(Protocol):
    def run(self, job: Job) -> Done | Failed: ...

    def close(self) -> None:
        """Stop at once, also in the middle of a job."""


class Here:
    def __init__(self, method: Method) -> None:
        self.method = method

    def run(self, job: Job) -> Done | Failed:
        try:
            return Done(*run_cell(self.method, *job), _environment())
        except (Exception, SystemExit) as error:
            return Failed(f"{explain(error)}{origin(error)}", error if isinstance(error, CluesError) else None)

    def close(self) -> None:
        pass


def stops_the_run(failed: Failed) -> bool:
    """A missing model or a refused key would fail every other cell too."""
    return failed.error is not None and not isinstance(failed.error, AdapterError)


def _environment() -> dict[str, Any]:
    versions = {name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version(), **versions},
    }
