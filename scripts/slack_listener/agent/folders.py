"""A thread's folder on this machine, and safe ways to handle what the agent wrote in it.

The agent may leave links, special files, folders that cannot be read, and any depth of nesting.
"""

import fcntl
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from slack_listener.thread_key import ThreadKey

LISTED_DEPTH = 8
LISTED_ENTRIES = 1000

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class SandboxFolder:
    """The agent writes in `agent_owned` and reads `attachments`. The rest is out of its reach."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.attachments = self.root / "attachments"
        self.sending = self.root / "sending"
        self.conversations = self.root / "conversations"
        self.work = self.root / "work"
        self.home = self.root / "home"
        self.tmp = self.root / "tmp"
        self.shared_memory = self.root / "shm"  # The sandbox's /dev/shm, emptied for each session.
        self.agent_owned = (self.work, self.home, self.tmp)
        # If this link to a set-up's result exists, `work` and `home` hold only changes to it.
        self.base = self.root / "base"
        self.overlays = self.root / "overlays"  # The kernel's scratch space for those changes.

    def create(self) -> None:
        for folder in (self.attachments, self.sending, self.conversations, *self.agent_owned):
            folder.mkdir(parents=True, exist_ok=True)
        for folder in self.agent_owned:
            _unlock(folder)


class ThreadFolder(SandboxFolder):
    def __init__(self, state_dir: Path, thread: ThreadKey) -> None:
        super().__init__(state_dir / "threads" / f"{thread.channel}-{thread.ts}")
        # This file exists from the death of a process that ran the thread until its next answer.
        self.crash_mark = self.root / "crashed"


class Listed(NamedTuple):
    path: Path
    size: int | None  # It is None for a link or a special file, which must not be opened.


class Listing(NamedTuple):
    files: list[Listed]  # They are in order of path.
    is_complete: bool  # It is False if the entries were too many, or nested too deeply.


def take_outbox(folder: ThreadFolder, into: Path) -> None:
    """Move the agent's outbox out of its reach, if it has one. It is safe to repeat.

    None of the agent's processes may be running.
    """
    outbox = folder.work / "outbox"
    if not os.path.lexists(into) and _unlock(folder.work) and _unlock(outbox):
        into.parent.mkdir(parents=True, exist_ok=True)
        outbox.rename(into)


def list_files(top: Path) -> Listing:
    """All but the folders in a tree that is out of the agent's reach. Its files become readable."""
    files: list[Listed] = []
    folders = [top] if _unlock(top) else []
    entries, is_complete = 0, True
    for folder in folders:
        with os.scandir(folder) as found:
            for path in map(Path, found):
                entries += 1
                if entries > LISTED_ENTRIES:
                    return Listing(sorted(files), is_complete=False)
                if not _unlock(path):
                    files.append(_listed(path))
                elif len(path.parts) - len(top.parts) < LISTED_DEPTH:
                    folders.append(path)
                else:
                    is_complete = False
    return Listing(sorted(files), is_complete)


def remove(path: Path) -> bool:
    """Delete a file, link or tree, following no link. False if some of it could not be deleted."""
    with suppress(OSError):
        if _unlock(path):
            top = os.open(path, _OPEN_FOLDER)
            try:
                _empty(top)
            finally:
                os.close(top)
            path.rmdir()
        else:
            path.unlink()
    return not os.path.lexists(path)


def safe_name(name: str) -> str:
    """A file name from anyone, with no path, shell or option meaning left in it."""
    cleaned = re.sub(r"[^\w.-]+", "_", name).lstrip(".-_")
    return cleaned.encode()[-120:].decode(errors="ignore") or "file"


def _empty(top: int) -> None:
    """Each folder's own folders are moved up to the top, so depth costs no stack or descriptors."""
    waiting = os.listdir(top)
    while waiting:
        name = waiting.pop()
        with suppress(OSError):  # What cannot be deleted does not keep the rest.
            if _unlock(name, top):
                waiting += _hoist_folders(name, top)
                os.rmdir(name, dir_fd=top)
            else:
                os.unlink(name, dir_fd=top)


def _hoist_folders(name: str, top: int) -> list[str]:
    """Delete a folder's files, and move its folders to `top`. Returns their new names."""
    hoisted = []
    folder = os.open(name, _OPEN_FOLDER, dir_fd=top)
    try:
        for child in os.listdir(folder):  # noqa: PTH208  (it is a descriptor)
            with suppress(OSError):
                if _unlock(child, folder):
                    new_name = os.urandom(12).hex()
                    os.rename(child, new_name, src_dir_fd=folder, dst_dir_fd=top)
                    hoisted.append(new_name)
                else:
                    os.unlink(child, dir_fd=folder)
    finally:
        os.close(folder)
    return hoisted


def _unlock(path: Path | str, parent: int | None = None) -> bool:
    """Whether it is a folder, and no link to one. If so, its owner now has full access to it."""
    try:
        mode = os.lstat(path, dir_fd=parent).st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, stat.S_IRWXU, dir_fd=parent)
    return stat.S_ISDIR(mode)


def _listed(path: Path) -> Listed:
    found = path.lstat()
    if not stat.S_ISREG(found.st_mode):
        return Listed(path, None)
    if not found.st_mode & stat.S_IRUSR:
        path.chmod(stat.S_IRUSR)
    return Listed(path, found.st_size)


def try_lock(descriptor: int) -> bool:
    """It lasts until the descriptor is closed. A session holds this lock on its thread's folder."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
