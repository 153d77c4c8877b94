"""The steps on a whole database, for which a store's five calls would be too slow or not atomic."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from slack_listener.errors import SetupError
from slack_listener.state.sqlite import BUSY_SECONDS

_DELETE = "DELETE FROM main.records WHERE key >= ? AND key < ?"
_ADD_MISSING = (
    "INSERT OR IGNORE INTO main.records"
    " SELECT key, value FROM source.records WHERE key >= ? AND key < ?"
)


def copy(source: Path, target: Path) -> None:
    """As of one instant, and without holding up a writer."""
    with _connected(source) as original, closing(sqlite3.connect(target)) as copied:
        original.backup(copied)
        _check(copied)


def check(file: Path) -> None:
    with _connected(file) as connection:
        _check(connection)


def add_missing(source: Path, target: Path, prefixes: Iterable[str]) -> None:
    """Give `target` the records under these prefixes that only `source` has."""
    _transfer(source, target, prefixes, [_ADD_MISSING])


def overwrite(source: Path, target: Path, prefixes: Iterable[str]) -> None:
    """Make the records under these prefixes the same in `target` as in `source`."""
    _transfer(source, target, prefixes, [_DELETE, _ADD_MISSING])


def set_aside(file: Path, kept: Path) -> None:
    """Copy it as it is, even damaged."""
    with suppress(SetupError), _connected(file) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy2(file, kept)
    with suppress(FileNotFoundError):
        Path(f"{file}-wal").rename(f"{kept}-wal")


def _transfer(source: Path, target: Path, prefixes: Iterable[str], statements: list[str]) -> None:
    ranges = [(each, each + "\x7f") for each in prefixes]
    with _connected(target) as connection:
        connection.execute("ATTACH ? AS source", (str(source),))
        for statement in statements:
            connection.executemany(statement, ranges)
        connection.commit()


def _check(connection: sqlite3.Connection) -> None:
    [verdict] = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(verdict)
    connection.execute("SELECT key, value FROM records LIMIT 0")


@contextmanager
def _connected(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, timeout=BUSY_SECONDS)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise SetupError(f"Cannot use {file}: {error}.") from error
