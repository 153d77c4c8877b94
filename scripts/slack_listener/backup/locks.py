"""The lock that keeps backups and restores apart from each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slack_listener.agent.folders import try_lock
from slack_listener.backup.trees import opened
from slack_listener.errors import SetupError


@contextmanager
def alone_in(state_dir: Path) -> Iterator[None]:
    with opened(state_dir.resolve()) as folder:
        if not try_lock(folder):
            raise SetupError(f"Another `backup` or `restore` is at work in {state_dir}.")
        yield
