"""One session at a time in a thread's folder, even across ticks. The SDK has no lock of its own.

A tick that freezes loses its lease, but its agent process runs on. So a session that finds the
folder taken asks for it, and the earlier session gives way.
"""

import os
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path

from slack_listener import background
from slack_listener.agent.embedded.process.link import Link
from slack_listener.agent.folders import try_lock

RETRY_SECONDS = 0.05
WATCH_SECONDS = 0.5


@contextmanager
def holding(folder: Path, link: Link) -> Iterator[None]:
    wanted = folder / "wanted"
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while not try_lock(descriptor):
            wanted.touch()
            link.sleep(RETRY_SECONDS)
        wanted.unlink(missing_ok=True)
        background.start("folder watch", lambda: _give_way(wanted, link))
        yield
    finally:
        os.close(descriptor)


def _give_way(wanted: Path, link: Link) -> None:
    while not futures.wait([link.closed], WATCH_SECONDS).done:
        if wanted.exists():
            link.cut()
