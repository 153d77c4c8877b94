"""What a listener's processes and folders hold, and how that changes over a run."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.benchmarks.processes import family

TENTHS = 10


def of_processes(listener):
    """The agent process hides its descriptors from all but root, and they then go uncounted."""
    held = Counter()
    for process in family(listener):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            whose = "listener" if process is listener else "its children"
            held["Processes"] += 1
            held[f"MB, {whose}"] += process.memory_info().rss / 1e6
            held[f"Threads, {whose}"] += process.num_threads()
            held[f"Descriptors, {whose}"] += process.num_fds()
    return held


def of_disk(folders):
    """Kilobytes in use, by the name of each entry of these folders."""
    held = Counter()
    for folder in folders:
        for entry in folder.iterdir():
            held[f"{folder.name}/{entry.name}"] = _kilobytes(entry)
    return held


def _kilobytes(entry):
    below = (Path(at, name) for at, folders, files in os.walk(entry) for name in folders + files)
    total = 0
    for path in (entry, *below):
        with suppress(OSError):  # It may have been pruned just now.
            total += path.lstat().st_blocks // 2
    return total


def by_tenth(samples, pick):
    """A row for each figure, with `pick` of its values in each tenth of the samples."""
    size = len(samples) / TENTHS
    tenths = [samples[int(n * size) : int((n + 1) * size)] for n in range(TENTHS)]
    for name in dict.fromkeys(name for sample in samples for name in sample):
        yield name, *(f"{pick(each[name] for each in tenth):,.0f}" for tenth in tenths)
