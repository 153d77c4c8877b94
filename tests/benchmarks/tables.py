"""Choosing a benchmark's parts by name, and printing their figures as Markdown."""

import os
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from statistics import median


def run_parts(parts, names):
    """Each part yields a table's header, then its rows. One that fails does not stop the rest."""
    known = {part.__name__: part for part in parts}
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no part {unknown[0]!r}. The parts are: {', '.join(known)}.")
    started, load, exit_code = time.monotonic(), os.getloadavg()[0], 0
    for name in names or known:
        part_started = time.monotonic()
        try:
            rows = known[name]()
            print_table(next(rows), rows)
        except Exception:
            traceback.print_exc()
            exit_code = 1
        print(f"\n`{name}` took {time.monotonic() - part_started:.0f} s.\n", flush=True)
    took = time.monotonic() - started
    print(f"{took:.0f} s in all, on {os.cpu_count()} cores whose load was {load:.1f} before.")
    return exit_code


def print_table(header, rows):
    for row in chain((header, ["---"] * len(header)), rows):
        print("| " + " | ".join(row) + " |", flush=True)


def side_by_side(*works):
    """For work that mostly waits. It returns their results, in order."""
    with ThreadPoolExecutor(len(works)) as pool:
        return [each.result() for each in [pool.submit(work) for work in works]]


def seconds(value):
    return f"{value:.2f} s" if value < 10 else f"{value:.1f} s"


def spread(values):
    values = list(values)
    return f"{seconds(median(values))}; worst {seconds(max(values))}"


def tally(counts):
    """A Counter's total, and what it is made of."""
    parts = ", ".join(f"{count:g} {name}" for name, count in counts.most_common())
    return f"{counts.total():g} ({parts})" if counts else "0"
