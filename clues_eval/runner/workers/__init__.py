"""Where cells run. A worker is sent a job and sends back predictions: it needs no suite, run folder or answer key."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, get_args

from clues_eval.errors import InputError, unknown
from clues_eval.protocol import Method, unwrapped
from clues_eval.runner.workers.job import Here, Worker

Executor = Literal["serial", "process", "ray"]


def check_executor(method: Method, executor: Executor, count: int | None) -> None:
    if executor not in get_args(Executor):
        raise unknown("executor", executor, get_args(Executor))
    if count is not None and (not isinstance(count, int) or count < 1):
        raise InputError(f"workers: expected a whole number from 1, not {count!r}")
    if executor == "serial" and count not in (None, 1):
        raise InputError(f"{count} workers need the executor process or ray")
    if executor == "ray" and (reason := getattr(unwrapped(method), "needs_one_machine", None)):
        raise InputError(f"{reason}; use the executor serial or process")


@contextmanager
def workers_for(method: Method, executor: Executor, count: int | None, most: int) -> Iterator[Sequence[Worker]]:
    """`count` workers, or as many as suit the hardware; but no more than `most`."""
    if executor == "serial" or not most:
        yield [Here(method)]
        return
    from clues_eval.runner.workers.parcel import packed

    if executor == "process":
        from clues_eval.runner.workers.processes import started
    else:
        from clues_eval.runner.workers.cluster import started
    with started(packed(method), count, most) as workers:
        try:
            yield workers
        finally:
            for worker in workers:
                worker.close()
