"""Lines of JSON between the tick and a worker."""

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from slack_listener.agent.events import Call
from slack_listener.agent.interface import Job, Note

LINE_LIMIT_BYTES = 128_000_000


class Start(msgspec.Struct, frozen=True):
    job: Job
    state_dir: str
    confine: bool
    readable: tuple[str, ...]
    hidden: tuple[str, ...]


class Pause(msgspec.Struct, tag=True):
    pass


class Proposed(msgspec.Struct, tag=True):
    """The worker asks whether this action needs approval."""

    calls: tuple[Call, ...]


class Reply(msgspec.Struct, tag=True):
    text: str


Order = Note | Pause | Reply


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, value: object) -> None:
        """If the far end has gone, `receive` is what notices."""
        with self._sending, suppress(OSError):
            self._connection.sendall(msgspec.json.encode(value) + b"\n")

    def receive(self, kind: Any) -> Iterator[Any]:
        with suppress(OSError):
            while (line := self._lines.readline(LINE_LIMIT_BYTES)).endswith(b"\n"):
                yield msgspec.json.decode(line, type=kind)

    def hang_up(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._lines.close()
        self._connection.close()
