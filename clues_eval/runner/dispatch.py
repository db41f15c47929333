"""Handing cells to workers. Only this process writes to the run, so no cell is lost or stored twice."""

import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from statistics import fmean

from clues_eval.data.predictions import dump_predictions, item_scores
from clues_eval.data.task import Task, unlocated
from clues_eval.errors import CluesError
from clues_eval.runner.cell import Cell
from clues_eval.runner.store import RunFolder
from clues_eval.runner.workers.job import Done, Failed, Job, Worker, WorkerLost, stops_the_run
from clues_eval.utils.progress import counter, duration, info, note

_TRIES = 3


def job_of(task: Task, cell: Cell) -> Job:
    train = [item.example for item in task.train(cell.shots, cell.split)]
    return Job(task.info_for(cell.template), train, [item.query for item in task.test], cell.seed)


def batches(cells: Sequence[Cell], workers: int) -> list[list[Cell]]:
    """A task's cells share the most work, so they stay together unless workers would have nothing to do."""
    by_task: dict[str, list[Cell]] = {}
    for cell in cells:
        by_task.setdefault(cell.task, []).append(cell)
    found = list(by_task.values())
    while len(found) < min(workers, len(cells)):
        largest = max(found, key=len)
        ordered = sorted(largest, key=lambda cell: cell.split)  # a split's training sets nest
        found.remove(largest)
        found += [ordered[: len(ordered) // 2], ordered[len(ordered) // 2 :]]
    return found


class Dispatch:
    def __init__(self, folder: RunFolder, tasks: Mapping[str, Task], keys: Mapping[Cell, str]) -> None:
        self.folder, self.tasks, self.keys = folder, tasks, keys
        self.left = [cell for cell, key in keys.items() if folder.record(cell, key) is None]
        self.errors: list[CluesError] = []
        """Those that failed a cell and let the others go on."""
        self._total, self._stopped, self._lock = len(self.left), False, threading.Lock()
        self._spent: dict[str, list[float]] = {}

    def run(self, workers: Sequence[Worker]) -> None:
        self._queue, self._workers = deque(batches(self.left, len(workers))), len(workers)
        with counter("cells", self._total) as self._advance:
            if len(workers) == 1:
                return self._serve(workers[0])
            pool = ThreadPoolExecutor(len(workers))
            try:
                for served in as_completed([pool.submit(self._serve, worker) for worker in workers]):
                    served.result()
            finally:
                self._stopped = True
                for worker in workers:
                    worker.close()
                pool.shutdown()

    def _serve(self, worker: Worker) -> None:
        held: list[Cell] = []
        # First it skips cells that another process holds; then it waits for them, or takes them over.
        while batch := self._next_batch():
            held += [cell for cell in batch if not self._take(worker, cell)]
        for cell in held:
            while not self._take(worker, cell):
                time.sleep(0.2)
        worker.close()

    def _next_batch(self) -> list[Cell]:
        with self._lock:
            return self._queue.popleft() if self._queue else []

    def _take(self, worker: Worker, cell: Cell) -> bool:
        """False while another process holds the cell."""
        if self._stopped:
            return True
        with self.folder.claim(cell) as claimed:
            if claimed:
                started = time.monotonic()
                done = self.folder.record(cell, self.keys[cell]) is not None
                outcome = "done by another process" if done else self._store(cell, self._outcome(worker, cell))
                self._report(cell, outcome, time.monotonic() - started)
            return claimed

    def _outcome(self, worker: Worker, cell: Cell) -> Done | Failed:
        for attempt in range(1, _TRIES + 1):
            try:
                return worker.run(job_of(self.tasks[cell.task], cell))
            except WorkerLost as lost:
                if self._stopped:
                    raise
                note(f"{cell}: its worker died (try {attempt} of {_TRIES}). {lost}".rstrip())
        return Failed("its worker died each time; if memory ran out, use fewer workers")

    def _store(self, cell: Cell, outcome: Done | Failed) -> str:
        if isinstance(outcome, Failed):
            if outcome.error and stops_the_run(outcome):
                raise outcome.error
            self.errors += [outcome.error] if outcome.error else []
            return f"failed: {outcome.reason}"
        task = self.tasks[cell.task]
        facts = outcome.facts | {"answers_not_in_context": len(unlocated(task.train(cell.shots, cell.split)))}
        lines = dump_predictions(task.test, outcome.predictions)
        self.folder.finish(cell, self.keys[cell], lines, {"facts": facts, "environment": outcome.environment})
        return f"S1 {fmean(item_scores(task.test, outcome.predictions)):.1f}"

    def _report(self, cell: Cell, outcome: str, seconds: float) -> None:
        """The time left is estimated task by task, since one task can cost a hundred times another."""
        with self._lock:
            self._spent.setdefault(cell.task, []).append(seconds)
            self.left.remove(cell)
            pace = {task: fmean(times) for task, times in self._spent.items()}
            left = sum(pace.get(other.task, fmean(pace.values())) for other in self.left) / self._workers
            estimate = f", about {duration(left)} left" if self.left else ""
            log = note if outcome.startswith("failed") else info
            log(f"[{self._total - len(self.left)}/{self._total}] {cell}: {outcome} ({duration(seconds)}{estimate})")
            self._advance()
