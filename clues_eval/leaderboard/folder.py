"""A leaderboard's folder: `entries/`, and the tables that are generated from them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from clues_eval.data.task import DEFAULT_TEMPLATE
from clues_eval.errors import InputError, unknown
from clues_eval.leaderboard.entry import Declarations, Entry, entry_of, read_entry
from clues_eval.leaderboard.published import published_systems
from clues_eval.leaderboard.rules import violations
from clues_eval.leaderboard.standings import board_of, standings
from clues_eval.report.formats import FORMATS
from clues_eval.report.side_by_side import FLOOR, HUMANS
from clues_eval.runner.results import Results
from clues_eval.utils.files import bundled, digest, read_text, write_atomically

LOCAL = Path("leaderboard")
_TABLES = {"README.md": "markdown", "tables.csv": "csv", "tables.tex": "latex"}


class LeaderboardFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def find(cls, path: Path | None) -> "LeaderboardFolder":
        """The given folder; else `./leaderboard`; else the one that ships with the package."""
        if path and not path.is_dir():
            raise InputError(f"{path}: no such leaderboard folder")
        return cls(path or (LOCAL if (LOCAL / "entries").is_dir() else bundled("leaderboard")))

    def entry_paths(self) -> list[Path]:
        return sorted((self.path / "entries").glob("*.json"))

    def entries(self) -> dict[Path, Entry]:
        entries = {path: read_entry(path) for path in self.entry_paths()}
        taken = _reserved_names()
        for path, entry in entries.items():
            if entry.name.casefold() in taken:
                raise InputError(f"{path}: the name {entry.name!r} belongs to another row")
            if fault := next(violations(entry.results, entry.declared), None):
                raise InputError(f"{path}: {fault}")
            taken.add(entry.name.casefold())
        return entries

    def locate(self, name: str) -> Path:
        """An entry by its path, its file's name or its own name."""
        for path in (Path(name), self.path / "entries" / f"{name}.json"):
            if path.is_file():
                return path
        named = {read_entry(path).name: path for path in self.entry_paths()}
        if name not in named:
            raise unknown("entry", name, named)
        return named[name]

    def submit(
        self,
        run: Results,
        name: str,
        declared: Declarations,
        tasks: Sequence[str] | None,
        force: bool,
        partial: bool = False,
    ) -> tuple[Path, Entry]:
        for task in set(tasks or ()) - set(run.tasks):
            raise unknown("task of this run", task, run.tasks)
        sheets = {task: sheet for task, sheet in run.tasks.items() if not tasks or task in tasks}
        cells = [r for r in run.cells if r.cell.task in sheets and r.cell.template == DEFAULT_TEMPLATE]
        results = Results(name.strip(), run.suite, run.method, sheets, cells)
        if faults := list(violations(results, declared, partial)):
            if not any(violations(results, declared, partial=True)):
                faults.append("with --partial it can be shown apart, unranked")
            raise InputError("\n  ".join([f"the run {run.name} cannot be submitted:", *faults]))
        entry, existing = entry_of(results, declared), self.entries()
        path = self._path_for(entry.name, existing, force)
        if not existing and not (self.path / "entries").is_dir():
            for table in (self.path / table for table in _TABLES if (self.path / table).exists()):
                raise InputError(f"{table}: this would be overwritten, and {self.path} is not a leaderboard's folder")
        write_atomically(path, entry.dump())
        self.write_tables(dict(sorted((existing | {path: read_entry(path)}).items())))
        return path, entry

    def _path_for(self, name: str, existing: dict[Path, Entry], force: bool) -> Path:
        if name.casefold() in _reserved_names():
            raise InputError(f"the name {name!r} belongs to a published row or a baseline; choose another")
        for path, entry in existing.items():
            if entry.name.casefold() == name.casefold():
                if not force:
                    raise InputError(f"{path}: an entry named {name!r} exists; add --force to replace it")
                return path
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        path = self.path / "entries" / f"{slug}.json"
        return path if slug and not path.exists() else path.with_name(f"{slug or 'entry'}-{digest(name)[:6]}.json")

    def _tables(self, entries: dict[Path, Entry] | None = None) -> dict[Path, str]:
        document = standings(board_of(list((entries or self.entries()).values())))
        return {self.path / name: FORMATS[form](document) for name, form in _TABLES.items()}

    def write_tables(self, entries: dict[Path, Entry] | None = None) -> None:
        for path, content in self._tables(entries).items():
            write_atomically(path, content)

    def stale_tables(self) -> Iterator[Path]:
        return (path for path, content in self._tables().items() if path.is_file() and read_text(path) != content)


def _reserved_names() -> set[str]:
    return {name.casefold() for name in (HUMANS, FLOOR, *(system.name for system in published_systems()))}
