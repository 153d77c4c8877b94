"""Real tick processes that start quickly: each is forked from one that has done the imports."""

import multiprocessing
import os
import sys
import threading
from multiprocessing.connection import wait

from slack_listener.tick import main as tick
from slack_listener.tick import wiring

processes = multiprocessing.get_context("forkserver")
# A tick imports these only once it has work, which here it nearly always has.
_LATE_IMPORTS = (
    "agent.embedded.workplace",
    "agent.server",
    "schedules.keeper",
    "state.kv",
    "turn.wiring",
)
processes.set_forkserver_preload(
    [
        tick.__name__,
        *(f"slack_listener.{each}" for each in _LATE_IMPORTS),
        *("tests.support.agent_process", "tests.support.stand_in", __name__),
    ]
)
# Starting a process reaps the others, and of two threads that do so, one gets a wrong exit code.
_reaping = threading.Lock()


def start_tick(env, *fittings):
    """Run one tick with these variables. Each fitting is first called in the new process."""
    process = processes.Process(target=_run, args=(env, fittings), daemon=True)
    with _reaping:
        process.start()
    return process


def exit_code(process, timeout_seconds=60):
    """In place of `join`, where other threads start ticks. None if it is still running."""
    wait([process.sentinel], timeout_seconds)
    with _reaping:
        return process.exitcode


def _run(env, fittings):
    os.environ.clear()
    os.environ.update(env)
    for fit in fittings:
        fit()
    sys.exit(tick.main())


def adjust_backend(change):
    """In a tick's process: have `change(backend)` called once the back end is made."""
    open_backend = wiring.open_backend

    def open_and_change(*arguments):
        backend = open_backend(*arguments)
        change(backend)
        return backend

    wiring.open_backend = open_and_change


class WatchedStore:
    """A store that calls `watch(phase, operation, key)` before and after each operation."""

    def __init__(self, store, watch):
        self._store = store
        self._watch = watch

    def close(self):
        self._store.close()

    def __getattr__(self, operation):
        def watched(key, *value):
            self._watch("before", operation, key)
            result = getattr(self._store, operation)(key, *value)
            self._watch("after", operation, key)
            return result

        return watched


class ReportedWrites:
    """A fitting: the tick tells `connection` of each store write, and waits to be let on."""

    def __init__(self, connection):
        self._connection = connection

    def __call__(self):
        open_store, lock = wiring.open_store, threading.Lock()

        def report(phase, operation, key):
            if operation in ("create", "put", "delete"):
                with lock:
                    self._connection.send((phase, operation, key))
                    self._connection.recv()

        wiring.open_store = lambda *arguments: WatchedStore(open_store(*arguments), report)
