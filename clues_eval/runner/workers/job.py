"""What a worker is sent and what it sends back, and the worker that runs in this process."""

import os
import pickle
import platform
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Protocol

from clues_eval.errors import AdapterError, CluesError, explain, origin
from clues_eval.protocol import Example, Method, Prediction, Query, TaskInfo
from clues_eval.runner.cell import run_cell

_LIBRARIES = ("clues_eval", "numpy", "sklearn", "torch", "transformers", "openai")


class Job(NamedTuple):
    """The inputs of one cell. They hold no test answer."""

    task: TaskInfo
    train: Sequence[Example]
    queries: Sequence[Query]
    seed: int


class JobResult(NamedTuple):
    """The outputs of a cell that finished."""

    predictions: list[Prediction]
    facts: dict[str, Any]
    environment: dict[str, Any]


@dataclass(frozen=True)
class JobFailure:
    """Why a cell did not finish: one line for the log, and the exception itself."""

    reason: str
    error: BaseException

    @property
    def stops_the_run(self) -> bool:
        """Whether every other cell would fail too, as with a missing model or a refused key."""
        return isinstance(self.error, CluesError) and not isinstance(self.error, AdapterError)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling drops an exception's traceback and fails on some exceptions, so both are also sent as text."""
        pickled = b""
        with suppress(Exception):
            pickled = pickle.dumps(self.error)
        substitute = (CluesError if self.stops_the_run else RuntimeError)(explain(self.error))
        return _unpickle_failure, (self.reason, pickled, substitute, "".join(traceback.format_exception(self.error)))


def _unpickle_failure(reason: str, pickled: bytes, substitute: Exception, trace: str) -> JobFailure:
    error = substitute
    with suppress(Exception):
        error = pickle.loads(pickled)
    error.add_note(f"In the worker:\n{trace}")
    return JobFailure(reason, error)


class WorkerLost(Exception):
    """A worker's process ended during a job. The next job starts a new process."""


class Worker(Protocol):
    """Runs one job at a time."""

    def run(self, job: Job) -> JobResult | JobFailure: ...

    def close(self) -> None:
        """Stop at once, also in the middle of a job."""


class LocalWorker:
    """Runs jobs in the calling process."""

    def __init__(self, method: Method) -> None:
        self.method = method

    def run(self, job: Job) -> JobResult | JobFailure:
        try:
            return JobResult(*run_cell(self.method, *job), _environment())
        except (Exception, SystemExit) as error:
            return JobFailure(f"{explain(error)}{origin(error)}", error)

    def close(self) -> None:
        pass


def _environment() -> dict[str, Any]:
    versions = {name: getattr(sys.modules[name], "__version__", "") for name in _LIBRARIES if name in sys.modules}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "versions": {"python": platform.python_version(), **versions},
    }
