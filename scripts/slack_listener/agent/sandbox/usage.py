"""Measuring what a sandbox uses. Cron gives no control group that would count it for us."""

import os
import re
import stat
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from slack_listener.agent.sandbox.supervisor import read_proc

RESERVE_BYTES = 1_000_000_000
RESERVE_FILES = 10_000
RESERVE_SHARE = 4  # On a small file system, the reserve is one part in so many.


class Space(NamedTuple):
    """What a file system has left above the reserve. It is negative below."""

    spare_bytes: int
    spare_files: int

    @property
    def is_low(self) -> bool:
        return self.spare_bytes <= 0 or self.spare_files < 0


def space(folder: Path) -> Space:
    found = os.statvfs(folder)
    reserve = min(RESERVE_BYTES, found.f_blocks * found.f_frsize // RESERVE_SHARE)
    reserve_files = min(RESERVE_FILES, found.f_files // RESERVE_SHARE)
    return Space(found.f_bavail * found.f_frsize - reserve, found.f_favail - reserve_files)


def tasks_and_memory(pids: Iterable[int]) -> tuple[int, int]:
    """Quick, but it counts a page once for each process that shares it."""
    status = b"".join(read_proc(pid, "status") for pid in pids)
    return _total(b"Threads", status), _total(b"RssAnon|RssShmem|VmSwap", status) * 1024


def exact_memory(pids: Iterable[int]) -> int:
    """Slower, and it counts each page once. A process that hides its pages is counted quickly."""
    total = 0
    for pid in pids:
        shares = read_proc(pid, "smaps_rollup")
        if b"Pss_Anon" in shares:
            total += _total(b"Pss_Anon|Pss_Shmem|SwapPss", shares) * 1024
        else:
            total += tasks_and_memory([pid])[1]
    return total


def written_bytes(pids: Iterable[int]) -> int:
    """It includes what their finished children wrote, and what went to pipes."""
    return _total(b"wchar", b"".join(read_proc(pid, "io") for pid in pids))


def stored_bytes(folders: Iterable[Path]) -> int:
    """`du` follows no link, counts a hard link once, and copes with any depth."""
    counted = subprocess.run(
        ["du", "-skc", "--", *folders],
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        check=False,
    )
    total = re.search(rb"(\d+)\s+total\n\Z", counted.stdout)
    return int(total[1]) * 1024 if total else 0


def nameless_bytes(pids: Iterable[int]) -> int:
    """The size of files that are open but in no folder, which `du` cannot see."""
    sizes = {}
    for pid in pids:
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
            for found in (each.stat() for each in descriptors):
                if stat.S_ISREG(found.st_mode) and not found.st_nlink:
                    sizes[found.st_dev, found.st_ino] = found.st_blocks * 512
    return sum(sizes.values())


def _total(names: bytes, report: bytes) -> int:
    return sum(map(int, re.findall(rb"(?m)^(?:%b):\s+(\d+)" % names, report)))
