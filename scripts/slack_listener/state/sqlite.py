"""The store on one machine."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_random

from slack_listener.errors import SetupError, Unavailable
from slack_listener.state.store import Change

FILE_NAME = "state.db"
BUSY_SECONDS = 10


class SqliteStore:
    def __init__(self, path: Path, busy_seconds: float = BUSY_SECONDS) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(
                path, timeout=busy_seconds, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self._opened = self._file_identity()
        try:
            self._prepare(busy_seconds)
        except BaseException:
            self.close()
            raise

    def _prepare(self, busy_seconds: float) -> None:
        # Switching to WAL ignores the busy timeout when two first ticks race.
        retry(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_delay(busy_seconds),
            wait=wait_random(0, 0.05),
            reraise=True,
        )(self._run)("PRAGMA journal_mode = WAL")
        self._run("CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB NOT NULL)")

    def get(self, key: str) -> bytes | None:
        rows = self._run("SELECT value FROM records WHERE key = ?", key)
        return rows[0] if rows else None

    def create(self, key: str, value: bytes) -> bool:
        rows = self._run("INSERT OR IGNORE INTO records VALUES (?, ?) RETURNING 1", key, value)
        return bool(rows)

    def put(self, key: str, value: bytes, *also: Change) -> None:
        changes = [(key, value), *also]
        with self._connection() as database, database:  # It commits, or rolls back.
            database.execute("BEGIN IMMEDIATE")
            written = [change for change in changes if change[1] is not None]
            database.executemany("INSERT OR REPLACE INTO records VALUES (?, ?)", written)
            deleted = [(name,) for name, content in changes if content is None]
            database.executemany("DELETE FROM records WHERE key = ?", deleted)

    def delete(self, key: str) -> None:
        self._run("DELETE FROM records WHERE key = ?", key)

    def keys(self, prefix: str) -> list[str]:
        query = "SELECT key FROM records WHERE key >= ? AND key < ? ORDER BY key"
        return self._run(query, prefix, prefix + "\x7f")

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _run(self, statement: str, *parameters: str | bytes) -> list[Any]:
        with self._connection() as database:
            return [row[0] for row in database.execute(statement, parameters)]

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._file_identity() != self._opened:
            # SQLite would carry on in the old file, unseen by ticks that have opened the new one.
            raise SetupError(
                f"{self._path} was deleted or replaced while it was open, so this process ends. "
                "The next one opens the new file."
            )
        try:
            with self._lock:
                yield self._database
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _file_identity(self) -> int | None:
        try:
            return self._path.stat().st_ino
        except FileNotFoundError:
            return None

    def _explain(self, error: sqlite3.Error) -> Exception:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
            return Unavailable(f"{self._path} is locked by another program.")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return SetupError(
                f"{self._path} is damaged ({error}). It was left as it is: "
                "restore a backup, or salvage it with `sqlite3 FILE .recover`."
            )
        return SetupError(
            f"Cannot use {self._path}: {error}. Check its disk's free space and its permissions."
        )
