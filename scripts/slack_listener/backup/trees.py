"""Reading folders into an archive while a sandbox may be changing them.

Everything is opened through its folder's descriptor, so a link that takes the place of a file or a
folder is never followed.
"""

import errno
import io
import os
import stat
import tarfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from slack_listener.backup import layout

# Without O_NONBLOCK, a file that has just become a named pipe would never open.
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_CHANGED = (errno.ENOENT, errno.ELOOP, errno.ENXIO, errno.EINVAL)


@contextmanager
def opened(path: Path | str, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, _READ, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class TreeWriter:
    def __init__(self, archive: tarfile.TarFile, tree_limit_bytes: float) -> None:
        """The limit is needed because a sparse file takes no space, however long it is."""
        self._archive = archive
        self._tree_limit_bytes = tree_limit_bytes
        self._room_bytes = 0.0
        self.results: set[str] = set()  # The set-ups' results to which the trees link.
        self.left_out: list[str] = []

    def add_empty_folder(self, name: str) -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode = tarfile.DIRTYPE, 0o700
        self._archive.addfile(member)

    def add_tree(self, name: str, folder: int, without: Collection[str] = ()) -> None:
        self._room_bytes = self._tree_limit_bytes
        self._add_folder(name, folder, without)

    def _add_folder(self, name: str, folder: int, without: Collection[str] = ()) -> None:
        member = _member(name, os.fstat(folder), tarfile.DIRTYPE)
        with suppress(OSError):
            if os.getxattr(folder, layout.OPAQUE_ATTRIBUTE) == b"y":
                member.pax_headers = {layout.OPAQUE_HEADER: "y"}
        self._archive.addfile(member)
        for child in sorted(os.listdir(folder)):
            if child in without:
                continue
            try:
                self._add(f"{name}/{child}", child, folder)
            except PermissionError:
                self.left_out.append(f"{name}/{child} (unreadable)")
            except OSError as error:
                if error.errno not in _CHANGED:
                    raise

    def _add(self, name: str, child: str, folder: int) -> None:
        """Pipes and sockets hold no data, and are passed over."""
        found = os.lstat(child, dir_fd=folder)
        if not layout.may_hold(name):
            self.left_out.append(f"{name[:200]}… (nested too deeply)")
        elif stat.S_ISLNK(found.st_mode):
            self._add_link(_member(name, found, tarfile.SYMTYPE), os.readlink(child, dir_fd=folder))
        elif stat.S_ISCHR(found.st_mode):
            # This is how an overlay records that a file of the layer below was deleted.
            if found.st_rdev == 0 and layout.is_written_in_sandbox(name):
                self._archive.addfile(_member(name, found, tarfile.CHRTYPE))
        elif stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode):
            with opened(child, folder) as descriptor:
                found = os.fstat(descriptor)
                if stat.S_ISDIR(found.st_mode):
                    self._add_folder(name, descriptor)
                elif stat.S_ISREG(found.st_mode):
                    self._add_file(name, descriptor, found)

    def _add_link(self, member: tarfile.TarInfo, target: str) -> None:
        if not layout.may_link(member.name, target):
            self.left_out.append(f"{member.name} (a link)")
            return
        member.linkname = target
        self._archive.addfile(member)
        result = layout.result_behind(member.name, target)
        if result:
            self.results.add(result)

    def _add_file(self, name: str, descriptor: int, found: os.stat_result) -> None:
        if found.st_size > self._room_bytes:
            self.left_out.append(f"{name} (far past AGENT_DISK_MB)")
            return
        self._room_bytes -= found.st_size
        member = _member(name, found, tarfile.REGTYPE)
        member.size = found.st_size
        with _Padded(descriptor, closefd=False) as content:
            self._archive.addfile(member, content)


class _Padded(io.FileIO):
    """A file that shrinks while it is read must still fill the length in its header."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size).ljust(size or 0, b"\0")


def _member(name: str, found: os.stat_result, kind: bytes) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.mtime = kind, found.st_mode & 0o777, int(found.st_mtime)
    return member
