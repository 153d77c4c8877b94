"""The worker host: load the SDK once, fork a worker per connection, and leave nothing behind."""

import gc
import os
import select
import signal
import socket
from contextlib import suppress
from typing import NamedTuple

import psutil  # type: ignore[import-untyped]

from slack_listener.agent.embedded.confinement import (
    PR_SET_CHILD_SUBREAPER,
    PR_SET_PDEATHSIG,
    prctl,
)


class _Worker(NamedTuple):
    pid: int
    exited: int  # The end of a pipe that closes when it does.
    connection: socket.socket


def main() -> None:
    control = socket.socket(fileno=os.dup(0))
    gc.disable()  # The imports make millions of objects and almost no garbage.
    from slack_listener.agent.embedded.worker import main as worker

    worker.warm_up()
    gc.freeze()  # Collections in a worker would otherwise copy every shared page.
    gc.enable()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 2):
        os.dup2(nowhere, descriptor)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    with suppress(OSError):
        control.sendall(b"r")
    if connection := _serve(control):
        try:
            worker.main(connection)
        finally:
            os._exit(0)
    os._exit(0)  # Unloading the SDK takes a second that nobody needs.


def _serve(control: socket.socket) -> socket.socket | None:
    """Returns in each forked worker, with its connection; and here, when the tick has gone."""
    workers: list[_Worker] = []
    while True:
        poll = select.poll()
        poll.register(control, select.POLLIN)
        for each in workers:
            poll.register(each.exited, select.POLLIN)
            poll.register(each.connection, select.POLLRDHUP)
        ready = dict(poll.poll())
        ended = [
            each for each in workers if each.exited in ready or each.connection.fileno() in ready
        ]
        workers = [each for each in workers if each not in ended]
        _end(ended, spare=workers)
        if control.fileno() not in ready:
            continue
        if (connection := _accept(control)) is None:
            _end(workers, spare=[])
            return None
        # Not a pidfd: Pythons built for older kernels, such as conda-forge's, cannot open one.
        exited, lifeline = os.pipe()
        if pid := os.fork():
            os.close(lifeline)
            workers.append(_Worker(pid, exited, connection))
            continue
        control.close()
        _close(workers)
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        return connection


def _accept(control: socket.socket) -> socket.socket | None:
    with suppress(OSError):
        for descriptor in socket.recv_fds(control, 1, 1)[1]:
            os.set_inheritable(descriptor, False)
            return socket.socket(fileno=descriptor)
    return None


def _end(workers: list[_Worker], spare: list[_Worker]) -> None:
    """A live worker adopts its own orphans, so any other child of ours is left from a dead one."""
    alive = {each.pid for each in spare}
    while workers and (strays := {each.pid for each in psutil.Process().children()} - alive):
        for pid in strays:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    _close(workers)


def _close(workers: list[_Worker]) -> None:
    for each in workers:
        os.close(each.exited)
        each.connection.close()
