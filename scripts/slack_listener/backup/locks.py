"""The locks that keep a backup or a restore apart from turns, and from each other."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slack_listener.backup.trees import opened
from slack_listener.errors import SetupError


def try_lock(descriptor: int) -> bool:
    """It lasts until the descriptor is closed. A session holds this lock on its thread's folder."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def alone_in(state_dir: Path) -> Iterator[None]:
    with opened(state_dir.resolve()) as folder:
        if not try_lock(folder):
            raise SetupError(f"Another `backup` or `restore` is at work in {state_dir}.")
        yield
