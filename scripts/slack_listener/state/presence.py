"""Proof that a tick on this machine has died, so that its leases need not be waited out.

Each tick locks a file of its own. The kernel lets go of that lock however the tick ends, and a
tick on another machine has no file here, so nobody alive is ever taken for dead.
"""

import fcntl
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


class Presence:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "ticks"
        self._file: BinaryIO | None = None
        self._opening = threading.Lock()

    @property
    def name(self) -> str:
        """This tick's name. Its file is made on first use, as only a lease needs one."""
        with self._opening:
            if self._file is None:
                self._folder.mkdir(exist_ok=True)
                self._file = (self._folder / uuid.uuid4().hex).open("wb")
                fcntl.flock(self._file, fcntl.LOCK_EX)
            return Path(self._file.name).name

    def has_died(self, name: str) -> bool:
        with suppress(OSError), (self._folder / name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return True
        return False

    def forget_dead(self, before: float) -> None:
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < before and self.has_died(path.name):
                    path.unlink()

    def close(self) -> None:
        """The file stays until it is pruned, as the tick may have left a lease behind."""
        if self._file:
            self._file.close()
