"""Workers as actors on a Ray cluster: the one at `RAY_ADDRESS`, or one started here for the run."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clues_eval.errors import CluesError, InputError, explain
from clues_eval.runner.workers.job import Job, JobFailure, JobResult, Worker, WorkerLost
from clues_eval.runner.workers.pickling import PickledMethod, run_pickled
from clues_eval.runner.workers.processes import DEFAULT_MAX_WORKERS, thread_limits
from clues_eval.utils.progress import note

try:
    import ray
except ImportError:
    raise InputError("the executor ray needs an extra: pip install 'clues-eval[ray]'") from None

_SECONDS_BEFORE_WARNING = 30.0


@contextmanager
def start_workers(pickled: PickledMethod, count: int | None, max_workers: int) -> Iterator[Sequence[Worker]]:
    """Join the cluster and make `count` workers; by default one for each GPU, or else up to four for each node."""
    joined = ray.is_initialized()
    if not joined:
        _join(os.environ.get("RAY_ADDRESS") or "local")
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        gpus = int(sum(node.get("GPU", 0) for node in nodes))
        if not cores:
            raise CluesError("the Ray cluster has no node with a CPU to run cells on")
        count = min(
            count or gpus or sum(min(some, DEFAULT_MAX_WORKERS) for some in cores), gpus or sum(cores), max_workers
        )
        # As many threads as leave room for all the workers, given that none can span two nodes.
        threads = max(n for n in range(1, min(cores) + 1) if n == 1 or sum(some // n for some in cores) >= count)
        yield [_RayWorker(pickled, threads, min(gpus, 1)) for _ in range(count)]
    finally:
        if not joined:
            ray.shutdown()


def _join(address: str) -> None:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    local = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, logging_level=logging.ERROR, **local)
    except (OSError, ValueError, RuntimeError) as error:
        raise CluesError(f"could not join the Ray cluster at {address}: {explain(error)}") from None


class _Actor:
    def ready(self) -> None:
        pass

    def run(self, pickled: PickledMethod, job: Job) -> JobResult | JobFailure:
        return run_pickled(pickled, job)


class _RayWorker:
    """Holds its cores only while it has cells, so that a lost worker's replacement finds room on another node."""

    def __init__(self, pickled: PickledMethod, threads: int, gpus: int) -> None:
        self.pickled = pickled
        self.options = {"num_cpus": threads, "num_gpus": gpus, "runtime_env": {"env_vars": thread_limits(threads)}}
        self.actor: Any = None

    def run(self, job: Job) -> JobResult | JobFailure:
        try:
            actor = self.actor = self.actor or ray.remote(_Actor).options(**self.options).remote()
            ready = actor.ready.remote()
            if not ray.wait([ready], timeout=_SECONDS_BEFORE_WARNING)[0]:
                note("A worker is waiting for room on the Ray cluster.")
            outcome: JobResult | JobFailure = ray.get(actor.run.remote(self.pickled, job))
        except ray.exceptions.RayError as error:
            self.close()
            raise WorkerLost(str(error).strip().rpartition("\n")[2][:300]) from None
        return outcome

    def close(self) -> None:
        if (actor := self.actor) is not None:
            self.actor = None
            ray.kill(actor)
