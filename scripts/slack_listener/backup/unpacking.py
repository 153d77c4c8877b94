"""Reading a backup into an empty folder, with no trust in what it names.

Each member is made anew, inside a folder that an earlier member made. So nothing is written
through a link or over anything else. `tarfile`'s own filters would either refuse the links that
work is full of, such as a virtual environment's, or allow links where the listener follows them.
"""

import gzip
import os
import stat
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from slack_listener.backup import layout
from slack_listener.errors import SetupError

LABEL_LIMIT_BYTES = 10_000
CHUNK_BYTES = 64 * 1024

_DAMAGE: tuple[type[Exception], ...] = (
    *(tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError),
    *(msgspec.DecodeError, FileExistsError, ValueError),
)


def unpack(file: Path, into: Path) -> layout.Label:
    try:
        with gzip.open(file) as content, tarfile.open(fileobj=content, mode="r|") as archive:
            label = _read_label(archive)
            folders = {""}
            while (member := archive.next()) is not None:
                if not _is_allowed(member, folders):
                    raise ValueError(f"it holds {member.name[:200]!r}, which no backup would")
                _make(archive, member, into / member.name)
                if member.isdir():
                    folders.add(member.name)
            while content.read(tarfile.RECORDSIZE):  # The checksum is at the end.
                pass
    except _DAMAGE as error:
        raise SetupError(
            f"{file} is damaged, or is not from `backup`: {error}. Nothing was changed."
        ) from error
    except OSError as error:
        raise SetupError(f"Cannot unpack {file}: {error}. Nothing was changed.") from error
    return label


def _read_label(archive: tarfile.TarFile) -> layout.Label:
    first = archive.next()
    is_label = first and first.name == layout.LABEL and first.isreg()
    content = archive.extractfile(first) if first and is_label else None
    if content is None:
        raise ValueError(f"it does not begin with {layout.LABEL}")
    return msgspec.json.decode(content.read(LABEL_LIMIT_BYTES), type=layout.Label)


def _is_allowed(member: tarfile.TarInfo, folders: set[str]) -> bool:
    name = member.name
    if not layout.may_hold(name) or name.rpartition("/")[0] not in folders:
        return False
    if member.issym():
        return layout.may_link(name, member.linkname)
    if member.ischr():
        return (member.devmajor, member.devminor) == (0, 0) and layout.is_written_in_sandbox(name)
    is_plain_file = member.isreg() and not member.issparse()
    return member.isdir() or (is_plain_file and name not in layout.FOLDERS)


def _make(archive: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    mode = member.mode & 0o777
    if member.issym():
        path.symlink_to(member.linkname)
    elif member.ischr():
        os.mknod(path, stat.S_IFCHR, 0)
    elif member.isdir():
        path.mkdir()
        path.chmod(mode | stat.S_IRWXU)
        if member.pax_headers.get(layout.OPAQUE_HEADER) == "y":
            os.setxattr(path, layout.OPAQUE_ATTRIBUTE, b"y")
    else:
        content = archive.extractfile(member)
        assert content
        _write_sparsely(content, path)
        path.chmod(mode)
        with suppress(OverflowError):  # A command can give its files any date.
            os.utime(path, (member.mtime, member.mtime))


def _write_sparsely(content: IO[bytes], path: Path) -> None:
    """Runs of zeros become holes, or a sparse file could fill the disk as it is restored."""
    with path.open("xb") as made:
        while chunk := content.read(CHUNK_BYTES):
            if chunk == bytes(len(chunk)):
                made.seek(len(chunk), os.SEEK_CUR)
            else:
                made.write(chunk)
        made.truncate()
