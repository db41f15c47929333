"""Workers as processes on this machine, each with its share of the cores, or a GPU."""

import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import loky

from clues_eval.runner.workers.job import Job, JobFailure, JobResult, Worker, WorkerLost
from clues_eval.runner.workers.pickling import PickledMethod, run_pickled

DEFAULT_MAX_WORKERS = 4  # each holds a model in memory
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


@contextmanager
def start_workers(pickled: PickledMethod, count: int | None, max_workers: int) -> Iterator[Sequence[Worker]]:
    """Make `count` workers; by default one for each GPU, or else one for each core, up to four."""
    cores, gpus = loky.cpu_count(), _gpus()
    count = min(count or len(gpus) or min(cores, DEFAULT_MAX_WORKERS), max_workers)
    yield [_ProcessWorker(pickled, worker_environment(cores, gpus, index, count)) for index in range(count)]


def worker_environment(cores: int, gpus: Sequence[str], index: int, count: int) -> dict[str, str]:
    """Return the environment variables that keep one of `count` workers to its own part of the machine."""
    return thread_limits(max(cores // count, 1)) | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {})


def thread_limits(threads: int) -> dict[str, str]:
    """Return the environment variables that limit the numerical libraries to a number of threads."""
    return dict.fromkeys(_THREAD_LIMITS, str(threads))


def _gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name and name != "-1"]
    if not shutil.which("nvidia-smi"):
        return []
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


class _ProcessWorker:
    """A pool of one, so that a worker's death costs no other worker its cell."""

    def __init__(self, pickled: PickledMethod, environment: dict[str, str]) -> None:
        self.pickled, self.environment = pickled, environment
        self.pool, self.closing = self._pool(), threading.Lock()

    def _pool(self) -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(1, env=self.environment, initializer=_exit_with_parent, initargs=(os.getpid(),))

    def run(self, job: Job) -> JobResult | JobFailure:
        try:
            outcome: JobResult | JobFailure = self.pool.submit(run_pickled, self.pickled, job).result()
        except loky.BrokenProcessPool:
            self.close()
            self.pool = self._pool()
            raise WorkerLost from None
        return outcome

    def close(self) -> None:
        with self.closing:
            self.pool.shutdown(kill_workers=True)


def _exit_with_parent(parent: int) -> None:
    """A killed run must not leave workers that go on computing, or paying for requests."""
    # loky takes a model that stays loaded for a leak, and would replace the process after every cell.
    loky.process_executor._USE_PSUTIL = False

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
