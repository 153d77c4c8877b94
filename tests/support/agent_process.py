"""One agent process for many ticks, as loading the SDK takes seconds."""

import fcntl
import os
from concurrent.futures import Future
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.agent.embedded.host import Host
from tests.support.ticks import adjust_backend

AGENT_PROGRAM = "embedded.process.main"


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """One real agent process for all in-process ticks: loading the SDK takes seconds."""
    shared = Host(tmp_path_factory.mktemp("host"))
    shared.started.result()
    yield shared
    shared.close()


def lend(backend, shared_host):
    """Have a tick in this process use the shared host, which `shared_host()` gives."""
    if isinstance(backend, EmbeddedBackend):
        backend._host = shared_host()


class LentHost:
    """A fitting: an agent process that has loaded the SDK already, and outlives the tick."""

    has_exited = False
    connect = Host.connect

    def __init__(self, host):
        self._control = host._control

    def __call__(self):
        self.started = Future()
        self.started.set_result(None)
        adjust_backend(lambda backend: lend(backend, lambda: self))

    def close(self):
        pass

    kill = close


def is_in_use(work):
    """A session locks its thread's folder, and its commands run inside it."""
    descriptor = os.open(work.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return bool(processes_in(work))


def processes_in(work):
    """The processes whose directory this is, by whatever name they know it."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if work.samefile(f"/proc/{process.pid}/cwd"):
                found.append(process)
    return found


def sandboxed_folders(state_dir):
    """The work folders in which some process is running now."""
    busy = set()
    for process in psutil.process_iter():
        with suppress(OSError):
            busy.add(_identity(Path(f"/proc/{process.pid}/cwd")))
    return [each for each in state_dir.glob("threads/*/work") if _identity(each) in busy]


def _identity(path):
    found = path.stat()
    return found.st_dev, found.st_ino


def kill_agent_process(tick):
    """The one that runs a real tick's only turn: its own process, if it has been given one."""
    family = psutil.Process(tick.pid).children(recursive=True)
    agents = [each for each in family if AGENT_PROGRAM in _command_line(each)]
    forked = [each for each in agents if each.ppid() != tick.pid]
    (forked or agents)[0].kill()


def kill_sandbox(work):
    """Every process of the sandbox that works there. Returns whether it found one."""
    with suppress(psutil.NoSuchProcess):
        for inside in processes_in(work):
            for child, parent in pairwise([inside, *inside.parents()]):
                if AGENT_PROGRAM in _command_line(parent):
                    for each in (child, *child.children(recursive=True)):
                        with suppress(psutil.NoSuchProcess):
                            each.kill()
                    return True
    return False


def _command_line(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""
