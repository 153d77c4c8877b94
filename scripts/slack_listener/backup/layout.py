"""What a backup may hold. Packing leaves the rest out, and unpacking refuses it."""

import re
from pathlib import Path

from msgspec import Struct

from slack_listener.state.sqlite import FILE_NAME

DATABASE = FILE_NAME
LABEL = "backup.json"
THREADS = "threads"
PREPARED = "prepared"  # These are the set-ups' results, on which threads' work may be layered.
FOLDERS = (THREADS, PREPARED)

# An overlay marks a folder that replaces the one below it with this attribute.
OPAQUE_ATTRIBUTE = "user.overlay.opaque"
OPAQUE_HEADER = f"SCHILY.xattr.{OPAQUE_ATTRIBUTE}"

DEEPEST = 100
LONGEST_NAME_BYTES = 3000  # It leaves room for the state folder's path within Linux's 4,096.

_WRITTEN_IN_SANDBOX = re.compile(
    rf"({THREADS}/[^/]+|{PREPARED}/[^/]+/[^/]+)/(work|home|tmp)/.+", re.DOTALL
)
_BASE = re.compile(rf"{THREADS}/[^/]+/base")
_BASE_TARGET = re.compile(rf"\.\./\.\./({PREPARED}/\w+/\w+)")


class Label(Struct):
    """The first member of every backup."""

    version: str
    made_at: float


def thread_limit_bytes(disk_mb: float) -> float:
    """A hard link counts once toward a thread's cap, but is copied under each of its names."""
    return 4 * disk_mb * 1_000_000


def thread_folders(state_dir: Path) -> list[Path]:
    return sorted((state_dir / THREADS).glob("*-*/"))


def may_hold(name: str) -> bool:
    parts = name.split("/")
    return (
        (name in (LABEL, DATABASE) or parts[0] in FOLDERS)
        and not {"", ".", ".."} & set(parts)
        and "\0" not in name
        and len(parts) <= DEEPEST
        and len(name.encode(errors="surrogateescape")) <= LONGEST_NAME_BYTES
    )


def is_written_in_sandbox(name: str) -> bool:
    """Only such a path may be a link, as the listener would follow one anywhere else."""
    return bool(_WRITTEN_IN_SANDBOX.fullmatch(name))


def result_behind(name: str, target: str) -> str:
    """The set-up's result that this link names, if it is a thread's link to one."""
    found = _BASE_TARGET.fullmatch(target)
    return found[1] if found and _BASE.fullmatch(name) else ""


def may_link(name: str, target: str) -> bool:
    return is_written_in_sandbox(name) or bool(result_behind(name, target))
