"""The agent process's life: load the SDK, serve each connection, and end with the tick."""

import ctypes
import gc
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from slack_listener import background, heap
from slack_listener.agent.embedded.process import patches

_PR_SET_DUMPABLE = 4

type Serve = Callable[[socket.socket], None]


def main(keeps_apart: bool) -> None:
    control = socket.socket(fileno=os.dup(0))
    heap.share_between_threads()
    gc.disable()  # The imports make millions of objects and almost no garbage.
    patches.load_sdk()
    from slack_listener.agent.embedded.process import session

    session.warm_up()
    gc.freeze()
    gc.enable()
    if sys.platform == "linux":
        # Each sandbox's proxy may hold hundreds of connections here.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        # Outside bubblewrap, a command could otherwise read the model's key from our memory.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 2):
        os.dup2(nowhere, descriptor)
    with suppress(OSError):
        control.sendall(b"r")
    (_serve_apart if keeps_apart else _serve_together)(control, session.serve)
    os._exit(0)  # Unloading the SDK takes a second, and the sandboxes end with this process.


def _serve_together(control: socket.socket, serve: Serve) -> None:
    for connection in _connections(control):
        background.start("session", partial(serve, connection))


def _serve_apart(control: socket.socket, serve: Serve) -> None:
    """This process starts no thread, so it is safe to fork."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the children.
    for connection in _connections(control):
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                control.close()
                serve(connection)
            finally:
                os._exit(0)
        connection.close()
    os.killpg(0, signal.SIGKILL)


def _connections(control: socket.socket) -> Iterator[socket.socket]:
    with suppress(OSError):
        while True:
            message, descriptors, _, _ = socket.recv_fds(control, 1, 1)
            if not message:
                return
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                yield socket.socket(fileno=descriptor)
