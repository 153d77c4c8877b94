"""One agent process for many ticks, as loading the SDK takes seconds."""

import fcntl
import os
from concurrent.futures import Future

import psutil
import pytest

from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.agent.embedded.host import Host
from tests.support.ticks import adjust_backend


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """One real worker host for all in-process ticks: loading the SDK takes seconds."""
    shared = Host(tmp_path_factory.mktemp("host"))
    shared.started.result()
    yield shared
    shared.close()


def lend(backend, shared_host):
    """Have a tick in this process use the shared host, which `shared_host()` gives."""
    if isinstance(backend, EmbeddedBackend):
        backend._host = shared_host()


class LentHost:
    """A fitting: a worker host that has loaded the SDK already, and outlives the tick."""

    has_exited = False
    fork_worker = Host.fork_worker

    def __init__(self, host):
        self._control = host._control

    def __call__(self):
        self.started = Future()
        self.started.set_result(None)
        adjust_backend(lambda backend: lend(backend, lambda: self))

    def close(self):
        pass


def is_in_use(work):
    """A worker locks its thread's folder, and its commands run inside it."""
    descriptor = os.open(work.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return any(each.info["cwd"] == str(work) for each in psutil.process_iter(["cwd"]))
