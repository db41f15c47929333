"""The replies that were paid for, and what each command has spent. Processes on one machine share the file."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from clues_eval.errors import CluesError

_MOST_REPLIES = 1_000_000
_TABLES = """
CREATE TABLE IF NOT EXISTS replies (key TEXT UNIQUE NOT NULL, reply TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS spending (command TEXT PRIMARY KEY, tokens INTEGER, cost REAL, started REAL);
"""
_A_MONTH = 30 * 24 * 3600


class Reply(NamedTuple):
    text: str | None
    status: str | None
    """`refused` or `truncated`, where the server said so."""
    model: str
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    """The part of the prompt that the provider had cached."""


class Ledger:
    def __init__(self) -> None:
        self.path: Path = user_cache_path("clues-eval") / "replies-v1.sqlite"

    def reply(self, key: str) -> Reply | None:
        if not self.path.is_file():
            return None
        with self._open() as database:
            row = database.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
        return row and Reply(*json.loads(row[0]))

    def keep(self, key: str, reply: Reply) -> None:
        with self._open() as database:
            number = database.execute("REPLACE INTO replies VALUES (?, ?)", [key, json.dumps(reply)]).lastrowid or 0
            database.execute("DELETE FROM replies WHERE rowid <= ?", [number - _MOST_REPLIES])

    def spend(self, command: str, tokens: int, cost: float) -> tuple[int, float]:
        """Add to a command's totals, or take from them, and give the new ones."""
        with self._open() as database:
            database.execute("DELETE FROM spending WHERE started < ?", [time.time() - _A_MONTH])
            database.execute("INSERT OR IGNORE INTO spending VALUES (?, 0, 0, ?)", [command, time.time()])
            change = "UPDATE spending SET tokens = tokens + ?, cost = cost + ? WHERE command = ?"
            database.execute(change, [tokens, cost, command])
            totals = database.execute("SELECT tokens, cost FROM spending WHERE command = ?", [command]).fetchone()
        return totals[0], totals[1]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database:
                database.executescript(_TABLES)
                with database:
                    yield database
        except (OSError, sqlite3.Error) as error:
            raise CluesError(f"{self.path}: the cache of replies cannot be used ({error}); mend or delete it") from None
