"""A thread's folder on this machine."""

import os
import re
import shutil
import stat
from pathlib import Path

from slack_listener.thread_key import ThreadKey


class ThreadFolder:
    """The agent may read all of `root`, but write only in `writable`.

    `root` is what the SDK takes as its workspace, and so where it looks for plugins and hooks.
    """

    def __init__(self, state_dir: Path, thread: ThreadKey) -> None:
        self.root = state_dir / "threads" / f"{thread.channel}-{thread.ts}"
        self.attachments = self.root / "attachments"
        self.sending = self.root / "sending"
        self.conversations = self.root / "conversations"
        self.work = self.root / "work"
        self.home = self.root / "home"
        self.tmp = self.root / "tmp"
        self.writable = (self.conversations, self.work, self.home, self.tmp)

    def create(self) -> None:
        for folder in (self.attachments, self.sending, *self.writable):
            folder.mkdir(parents=True, exist_ok=True)


def remove(folder: Path) -> None:
    """Delete a tree that the agent wrote, read-only folders included."""
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def safe_name(name: str) -> str:
    """A file name from anyone, with no path, shell or option meaning left in it."""
    cleaned = re.sub(r"[^\w.-]+", "_", name).lstrip(".-_")
    return cleaned.encode()[-120:].decode(errors="ignore") or "file"
