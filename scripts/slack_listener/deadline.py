"""Connections on which a whole call has a deadline, from the name look-up to the last byte.

A socket's own timeout starts again with every byte, so a response that trickles never meets it.
"""

import http.client
import io
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from slack_listener import background

# A large transfer earns more time as it goes, provided that it keeps up this pace.
SLOWEST_BYTES_PER_SECOND = 50_000
MOST_EARNED_SECONDS = 600

# Servers and address translators forget idle connections, some of them without a word.
IDLE_SECONDS = 30

_SEND_BYTES = 16_384


class NotSent(Exception):
    """No connection was made, so the server has seen nothing of the call.

    It is not an OSError, because urllib3 would wrap one like a failure that came after sending.
    """


class _Deadline:
    def __init__(self, seconds: float) -> None:
        self.bytes_moved = 0
        self._seconds = seconds
        self._started_at = time.monotonic()

    def wait_seconds(self) -> float:
        """How long the next step may take. Raises TimeoutError once the time is up."""
        earned = min(self.bytes_moved / SLOWEST_BYTES_PER_SECOND, MOST_EARNED_SECONDS)
        left = self._started_at + self._seconds + earned - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        return min(left, self._seconds)


_current: ContextVar[_Deadline] = ContextVar("deadline")


@contextmanager
def after(seconds: float) -> Iterator[None]:
    """Set the deadline of the calls begun in this block. It holds for a body read later, too."""
    token = _current.set(_Deadline(seconds))
    try:
        yield
    finally:
        _current.reset(token)


def enforce_on[T: urllib3.PoolManager](manager: T) -> T:
    """Make a manager's connections keep deadlines. Use them only inside `after`."""
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return manager


class _Reader(io.RawIOBase):
    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._stream = sock.makefile("rb", buffering=0)
        self._deadline = _current.get()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._socket.settimeout(self._deadline.wait_seconds())
        count = self._stream.readinto(buffer) or 0
        self._deadline.bytes_moved += count
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(sock, *args, **options)
        self.fp.close()
        self.fp = io.BufferedReader(_Reader(sock))


class _Connection(HTTPConnection):
    response_class = _Response
    _used_at = 0.0

    @property
    def is_connected(self) -> bool:
        """The pool asks this before each reuse, and connects afresh if the answer is no."""
        # The wall clock is the only one that counts the time for which a machine was asleep.
        return abs(time.time() - self._used_at) < IDLE_SECONDS and super().is_connected

    def connect(self) -> None:
        try:
            super().connect()
        except (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError) as error:
            reason = str(error.__cause__ or error) or "timed out"
            raise NotSent(f"cannot connect to {self.host}: {reason}") from error

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        deadline, self._used_at = _current.get(), time.time()
        for start in range(0, len(data), _SEND_BYTES):
            piece = data[start : start + _SEND_BYTES]
            self.sock.settimeout(deadline.wait_seconds())
            super().send(piece)
            deadline.bytes_moved += len(piece)

    def _new_conn(self) -> socket.socket:
        # A name look-up takes no timeout, so it runs where it can be left behind.
        deadline = _current.get()
        opening = background.start_awaited("connect", super()._new_conn)
        try:
            sock = opening.result(deadline.wait_seconds())
            sock.settimeout(deadline.wait_seconds())
        except TimeoutError:
            opening.add_done_callback(_close_if_opened)
            raise
        return sock


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


def _close_if_opened(opening: Future[socket.socket]) -> None:
    if opening.exception() is None:
        opening.result().close()
