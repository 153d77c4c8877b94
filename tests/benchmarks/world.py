"""A listener with default settings, started through run.sh as cron would start it."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

from slack_listener.simulator import ScriptedModel, SlackSimulator
from tests.support.listener import ROOT, Listener

ROUND_TRIP_SECONDS = 0.1
RUN_SH = [ROOT / "run.sh"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


@contextmanager
def world(channels=1, *, limits=True, latency_seconds=ROUND_TRIP_SECONDS):
    with (
        SlackSimulator(latency_seconds, rate_limits=limits) as slack,
        ScriptedModel(lambda prompt: "The answer.") as model,
        tempfile.TemporaryDirectory() as folder,
        Listener(slack, model, Path(folder)) as listener,
    ):
        listener.channels = [
            listener.channel,
            *(slack.add_channel(f"c{n}") for n in range(1, channels)),
        ]
        for shortcut in ("LISTEN_SECONDS", "LEASE_SECONDS", "READS_PER_MINUTE", "PROGRESS"):
            del listener.env[f"SLACK_{shortcut}"]
        listener.env |= {
            "SLACK_LISTENER_VENV": sys.prefix,
            "SLACK_CHANNEL_IDS": ",".join(listener.channels),
        }
        yield listener


@contextmanager
def running(listener, command=RUN_SH, **settings):
    with subprocess.Popen(
        command, env=listener.env | settings, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def cost(listener, command=RUN_SH, **settings):
    """Of one command, run to its end."""
    started = time.perf_counter()
    process = subprocess.Popen(
        command, env=listener.env | settings, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    peak = 0
    # The kernel's own peak would start from this process's size, which a child inherits.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, _peak_kilobytes(process.pid))
        time.sleep(0.003)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return Cost(time.perf_counter() - started, ended[2].ru_utime + ended[2].ru_stime, peak / 1000)


def median_cost(runs):
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def tree_megabytes(process):
    """Proportional set size, so that pages shared by forked workers count once."""
    root = psutil.Process(process.pid)
    return sum(each.memory_full_info().pss for each in (root, *root.children(recursive=True))) / 1e6


def first_call_at(listener, method, **arguments):
    """When the response to the first such call came back."""

    def find():
        calls = (call for call in listener.calls(method) if not call.error)
        return next((call.at for call in calls if arguments.items() <= call.args.items()), None)

    return listener.slack.wait_until(find, 180) + listener.slack.latency_seconds


def print_table(header, rows):
    for row in chain((header, ["---"] * len(header)), rows):
        print("| " + " | ".join(row) + " |", flush=True)


def _peak_kilobytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].partition("kB")[0] or 0)
