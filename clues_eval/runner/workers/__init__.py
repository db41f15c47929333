"""Where cells run. A worker is sent a job and sends back predictions: it needs no suite, run folder or answer key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, get_args

from clues_eval.errors import InputError, unknown
from clues_eval.protocol import Method, unwrapped
from clues_eval.runner.workers.job import LocalWorker, Worker

Executor = Literal["serial", "process", "ray"]


def check_executor(method: Method, executor: Executor, count: int | None) -> None:
    """Refuse an unknown executor, or a number of workers or a method that it cannot serve."""
    if executor not in get_args(Executor):
        raise unknown("executor", executor, get_args(Executor))
    if count is not None and (not isinstance(count, int) or count < 1):
        raise InputError(f"workers: expected a whole number from 1, not {count!r}")
    if executor == "serial" and count not in (None, 1):
        raise InputError(f"{count} workers need the executor process or ray")
    if executor == "ray" and (reason := getattr(unwrapped(method), "needs_one_machine", None)):
        raise InputError(f"{reason}; use the executor serial or process")


@contextmanager
def workers_for(method: Method, executor: Executor, count: int | None, max_workers: int) -> Iterator[Sequence[Worker]]:
    """Start `count` workers, or as many as suit the hardware, but at most `max_workers`. They stop with the block."""
    if executor == "serial" or not max_workers:
        yield [LocalWorker(method)]
        return
    from clues_eval.runner.workers.pickling import pickle_method

    if executor == "process":
        from clues_eval.runner.workers.processes import start_workers
    else:
        from clues_eval.runner.workers.cluster import start_workers
    with start_workers(pickle_method(method), count, max_workers) as workers:
        try:
            yield workers
        finally:
            for worker in workers:
                worker.close()
