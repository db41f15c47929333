"""A run's folder. Every write is atomic, and a cell is finished once its record exists."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from clues_eval.data.suite import OFFICIAL, STARTER
from clues_eval.data.task import Task
from clues_eval.errors import CluesError, InputError
from clues_eval.runner.cell import Cell
from clues_eval.runner.identity import differences
from clues_eval.runner.results import TaskSheet
from clues_eval.utils.files import as_json, as_json_lines, digest, read_bytes, read_stored, write_atomically
from clues_eval.utils.progress import note

FORMAT = 1
_SWEPT = "sweep.json"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_path = path / "run.json"
        self._planned: dict[str, Any] = {}

    @property
    def is_swept(self) -> bool:
        return (self.path / _SWEPT).is_file()

    def mark_as_swept(self) -> None:
        self._refuse_foreign_folder()
        write_atomically(self.path / _SWEPT, as_json({"format": FORMAT, "chosen_on": "test-set"}))

    def test_path(self, task: str) -> Path:
        return self.path / task / "test.jsonl"

    def cell_path(self, cell: Cell, suffix: str) -> Path:
        name = f"shots{cell.shots}-split{cell.split}-seed{cell.seed}-{cell.template}"
        return self.path / cell.task / f"{name}{suffix}"

    def manifest(self) -> dict[str, Any]:
        if not self.manifest_path.is_file():
            cause = "it has no run.json" if self.path.exists() else "there is no such folder"
            raise InputError(f"{self.path}: this is not a run: {cause}")
        manifest = read_stored(self.manifest_path, "a run", FORMAT)
        shape = {"suite": str, "method": dict, "tasks": dict, "plan": list}
        if damaged := [key for key, kind in shape.items() if not isinstance(manifest.get(key), kind)]:
            raise InputError(f"{self.manifest_path}: the file is damaged: no valid {damaged[0]!r}")
        return manifest

    def plan(
        self,
        suite: str,
        method: Mapping[str, Any],
        tasks: Sequence[Task],
        cells: Sequence[Cell],
        versions: Mapping[str, int | None],
        sources: Mapping[str, str],
    ) -> dict[str, Any]:
        """Start the run, or add to it. Finished cells of another method or other data are never reused."""
        new: dict[str, Any] = {"format": FORMAT, "suite": suite, "method": method}
        sheets = {task.name: _task_record(task, versions.get(task.name)) for task in tasks}
        self._refuse_foreign_folder()
        with self._lock("run"):
            old = self.manifest() if self.manifest_path.is_file() else None
            if old and any(self.path.glob("*/shots*.json")):
                self._refuse_changes(old, new | {"tasks": sheets})
                first = old.get("sources", {})
                for name in (name for name, content in sources.items() if first.get(name, content) != content):
                    note(f"warning: {name} was edited after {self.path} began. Use a new --out to score the edit.")
                sheets, sources = old["tasks"] | sheets, {**sources, **first}
                cells = [*(Cell(*cell) for cell in old["plan"]), *cells]
            manifest = new | {"tasks": sheets, "plan": list(dict.fromkeys(cells))}
            manifest |= {"sources": sources} if sources else {}
            write_atomically(self.manifest_path, as_json(manifest))
            for task in tasks:
                write_atomically(self.test_path(task.name), _test_lines(task))
        self._planned = manifest
        return manifest

    def _refuse_foreign_folder(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path}: this is a file; --out names a folder")
        others = self.path.is_dir() and any(path.name[0] != "." and path.name != _SWEPT for path in self.path.iterdir())
        if others and not self.manifest_path.is_file():
            raise InputError(f"{self.path}: this folder holds other files and is not a run; choose another --out")

    def _refuse_changes(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        changes = differences(old["method"], new["method"], "method")
        if {old["suite"], new["suite"]} & {OFFICIAL, STARTER}:  # a folder may move; its hashes speak for it
            changes += differences(old["suite"], new["suite"], "suite")
        for name in old["tasks"].keys() & new["tasks"].keys():
            for part in ("data", "info", "method_version"):
                before, now = (manifest["tasks"][name].get(part) for manifest in (old, new))
                changes += differences(before, now, f"task {name} {part}")
        if changes:
            raise InputError(
                f"{self.path} holds cells that were made differently. What changed:\n  "
                + "\n  ".join(changes)
                + "\nChoose another --out, or delete that run."
            )

    def record(self, cell: Cell, key: str) -> dict[str, Any] | None:
        """The record of a finished cell; None if it has not run. A damaged cell is an error."""
        path = self.cell_path(cell, ".json")
        if not path.is_file():
            return None
        record = read_stored(path, "a cell's record", FORMAT)
        predictions = self.cell_path(cell, ".jsonl")
        if record.get("key") != key:
            raise InputError(f"{path}: this cell belongs to another method, other data or another place")
        if digest(read_bytes(predictions)) != record.get("predictions"):
            raise InputError(f"{predictions}: changed since it was written; delete {path.name} to run it again")
        return record

    def finish(self, cell: Cell, key: str, predictions: str, details: Mapping[str, Any]) -> None:
        record = {"format": FORMAT, **cell._asdict(), "key": key, "predictions": digest(predictions.encode())}
        with self._lock("run"):
            # Until its first cell lands, a run may be started afresh by another process.
            # If that is the same run on other tasks or splits, this process's part is put back.
            manifest, ours = self.manifest(), self._planned
            manifest["tasks"] = ours["tasks"] | manifest["tasks"]
            if cell_key(manifest, cell) != key:
                raise InputError(f"{self.path}: another process started a different run in this folder")
            if list(cell) not in manifest["plan"]:
                plan = dict.fromkeys([*(Cell(*other) for other in manifest["plan"]), *ours["plan"]])
                write_atomically(self.manifest_path, as_json(manifest | {"plan": list(plan)}))
            write_atomically(self.cell_path(cell, ".jsonl"), predictions)
            write_atomically(self.cell_path(cell, ".json"), as_json(record | dict(details)))

    @contextmanager
    def claim(self, cell: Cell) -> Iterator[bool]:
        """Whether this process may run the cell. The system drops the claim of a killed process."""
        with self._lock(digest(cell)[:16], wait=False) as claimed:
            yield claimed

    @contextmanager
    def _lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".locks" / name)
        try:
            (self.path / ".locks").mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=wait)
        except Timeout:
            pass
        except OSError as error:
            raise CluesError(f"{self.path}: cannot write there: {error.strerror}") from None
        try:
            yield lock.is_locked
        finally:
            lock.release()


def cell_key(manifest: Mapping[str, Any], cell: Cell) -> str:
    task = manifest["tasks"][cell.task]
    return digest([manifest["method"], task["data"], task["prompts"], cell])


def _test_lines(task: Task) -> str:
    return as_json_lines(item.to_row() for item in task.test)


def _task_record(task: Task, version: int | None) -> dict[str, Any]:
    info = json.loads(json.dumps(asdict(task.info)))
    test = digest(_test_lines(task).encode())
    keyed = {"prompts": digest([info, version]), "method_version": version} if version else {"prompts": digest(info)}
    return {"info": info, **keyed, "test": test, **TaskSheet.of(task).to_json()}
