"""Starting the listener as its users do, and measuring what its processes cost."""

import os
import statistics
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.listener import ROOT

TICK = [ROOT / "run.sh"]
LISTEN = [*TICK, "listen"]
ONE_SCAN = {"SLACK_LISTEN_SECONDS": "0"}
CRON_SECONDS = 60


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} CPU-s, {self.megabytes:.0f} MB"


@contextmanager
def running(world, command=TICK, **settings):
    with world.output.open("a") as output:
        process = psutil.Popen(
            command,
            env=world.env | settings,
            cwd=world.env["HOME"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    finally:
        started = family(process)
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            process.terminate()
            process.wait(8)
        _kill(started)
        process.wait()


@contextmanager
def killed(process):
    """`kill -9` of this process alone. Whatever it leaves running is ended afterwards."""
    started = family(process)
    process.kill()
    process.wait()
    try:
        yield
    finally:
        _kill(started)


@contextmanager
def under_cron(world):
    """A tick now, and one every minute. It yields a list of the costs of those that have ended."""
    costs, ending = [], threading.Event()

    def tick():
        with running(world) as process:
            cost = _watch(process, lambda: not ending.wait(0.25), with_children=True)
            if cost:
                costs.append(cost)

    def schedule():
        with ExitStack() as ticks:
            while True:
                thread = threading.Thread(target=tick)
                thread.start()
                ticks.callback(thread.join)
                if ending.wait(CRON_SECONDS):
                    return

    scheduler = threading.Thread(target=schedule)
    scheduler.start()
    try:
        yield costs
    finally:
        ending.set()
        scheduler.join()


def cost(world, command=TICK, **settings):
    """Of one command, run to its end. A tick is one scan."""
    with running(world, command, **ONE_SCAN | settings) as process:
        return _watch(process, lambda: time.sleep(0.003) or True, with_children=False)


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def family_megabytes(process):
    """Proportional set size, so that shared pages count once."""
    total = 0
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_full_info().pss
    return total / 1e6


def _watch(process, rest, *, with_children):
    """Its cost once it has ended, or None if `rest` returns False first."""
    started, peak = time.perf_counter(), 0
    # The peak that `wait4` reports would start from this process's size, which a child inherits.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        members = family(process) if with_children else [process]
        peak = max(peak, sum(_peak_kilobytes(each.pid) for each in members))
        if not rest():
            return None
    _, status, usage = ended
    if status:
        raise RuntimeError(f"{process.args} exited with {os.waitstatus_to_exitcode(status)}.")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak / 1000)


def _peak_kilobytes(pid):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except FileNotFoundError, ProcessLookupError:
        return 0
    return int(status.partition("VmHWM:")[2].partition("kB")[0] or 0)


def _kill(processes):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.kill()
