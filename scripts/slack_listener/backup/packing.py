"""Making a backup.

The database is copied first, as of one instant. A thread's folder can then only be ahead of its
record, as it is after a crash, from which ticks recover anyway.
"""

import io
import os
import tarfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from slack_listener import __version__
from slack_listener.agent.folders import try_lock
from slack_listener.backup import database, layout, locks
from slack_listener.backup.trees import TreeWriter, opened

WAIT_SECONDS = 20  # All the threads that are at work share this wait.
LOOK_SECONDS = 0.2

_SCRATCH = ("overlays", "shm", "wanted")
_UNREADY = "unready"  # The thread is being cloned and set up, and no agent has worked in it.


class Packed(NamedTuple):
    threads: int
    at_work: list[str]  # These were copied during a turn.
    left_out: list[str]


def pack(state_dir: Path, file: Path, thread_limit_bytes: float) -> Packed:
    """`file` appears, or is replaced, only once the backup is whole."""
    with (
        locks.alone_in(state_dir),
        TemporaryDirectory(prefix=".backup-", dir=file.parent) as scratch,
    ):
        copy, unfinished = Path(scratch, layout.DATABASE), Path(scratch, "archive")
        database.copy(state_dir / layout.DATABASE, copy)
        with writing(unfinished) as archive:
            archive.add(copy, layout.DATABASE)
            writer = TreeWriter(archive, thread_limit_bytes)
            packed = add_threads(writer, state_dir, layout.thread_folders(state_dir))
        unfinished.replace(file)
    return packed


@contextmanager
def writing(file: Path) -> Iterator[tarfile.TarFile]:
    """A new archive, which has its label."""
    file.touch(mode=0o600)
    with file.open("wb") as raw:
        with tarfile.open("", "w:gz", raw, compresslevel=3) as archive:
            _add_label(archive)
            yield archive
        raw.flush()
        os.fsync(raw.fileno())


def _add_label(archive: tarfile.TarFile) -> None:
    content = msgspec.json.encode(layout.Label(__version__, time.time()))
    member = tarfile.TarInfo(layout.LABEL)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def add_threads(writer: TreeWriter, state_dir: Path, threads: Sequence[Path]) -> Packed:
    """Add these threads' folders, and the set-ups' results on which they are layered."""
    for name in layout.FOLDERS:
        writer.add_empty_folder(name)
    busy = [each for each in threads if not _add_thread(writer, each)]
    give_up_at = time.monotonic() + WAIT_SECONDS
    while busy and time.monotonic() < give_up_at:
        time.sleep(LOOK_SECONDS)
        busy = [each for each in busy if not _add_thread(writer, each)]
    for each in busy:
        _add_thread(writer, each, even_if_busy=True)
    for recipe in sorted({each.rpartition("/")[0] for each in writer.results}):
        writer.add_empty_folder(recipe)
    for result in sorted(writer.results):
        with suppress(FileNotFoundError), opened(state_dir / result) as folder:
            writer.add_tree(result, folder, without=_SCRATCH)
    return Packed(len(threads), [each.name for each in busy], writer.left_out)


def _add_thread(writer: TreeWriter, path: Path, *, even_if_busy: bool = False) -> bool:
    """False if a turn is at work there. A turn that starts meanwhile waits for the copy."""
    with suppress(FileNotFoundError), opened(path) as folder:  # It may have been pruned.
        if not (try_lock(folder) or even_if_busy):
            return False
        if not (path / _UNREADY).exists():
            writer.add_tree(f"{layout.THREADS}/{path.name}", folder, without=_SCRATCH)
    return True
