"""A short name for the temporary folder of an agent that sees the machine's real paths.

A Unix socket's path may have 107 bytes, and a thread's folder leaves too few of them. Python's
multiprocessing, for one, makes its sockets in $TMPDIR.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


class ShortTmp:
    """A link to the folder. Its name never changes, so paths from earlier turns still work."""

    def __init__(self, folder: Path) -> None:
        digest = hashlib.sha256(bytes(folder)).hexdigest()
        self._link = Path("/tmp", f"slack-listener-{digest[:16]}")
        self._is_maker = False
        self.path = folder
        with suppress(OSError):
            self._link.symlink_to(folder)
            self._is_maker = True
        with suppress(OSError):
            # Anyone may have taken the name first, and could then point it elsewhere.
            if self._link.lstat().st_uid == os.geteuid() and self._link.readlink() == folder:
                self.path = self._link

    def close(self) -> None:
        if self._is_maker:
            self._is_maker = False
            with suppress(OSError):
                self._link.unlink()
