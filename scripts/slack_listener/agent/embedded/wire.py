"""Lines of JSON between the tick and the agent process, on one connection for each session."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from slack_listener.agent.answers import encodable
from slack_listener.agent.events import Call, Event
from slack_listener.agent.interface import Job, Note
from slack_listener.agent.sandbox.spec import Spec

LINE_LIMIT_BYTES = 128_000_000
ASK, RUN = "ask", "run"  # These are the replies to `Proposed`.


class Start(msgspec.Struct, frozen=True):
    job: Job
    state_dir: str
    sandbox: Spec
    work_folder: str  # This is its path as the agent sees it.


class Pause(msgspec.Struct, tag=True):
    pass


class Reply(msgspec.Struct, tag=True):
    text: str


class Proposed(msgspec.Struct, tag=True):
    """The agent process asks whether this action needs approval."""

    calls: tuple[Call, ...]


class LogLine(msgspec.Struct, tag=True):
    """Only the tick writes the log."""

    event: str
    fields: dict[str, str]
    is_warning: bool = True


Order = Note | Pause | Reply
Report = Event | Proposed | LogLine


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._sending = threading.Lock()

    def send(self, value: object) -> None:
        """If the far end has gone, `receive` is what notices."""
        line = encodable(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)).encode()
        with self._sending, suppress(OSError):
            self._connection.sendall(line + b"\n")

    def receive(self, kind: Any) -> Iterator[Any]:
        with suppress(OSError):
            while (line := self._lines.readline(LINE_LIMIT_BYTES)).endswith(b"\n"):
                yield msgspec.json.decode(line, type=kind)

    def hang_up(self) -> None:
        """Send no more, but go on receiving."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def cut(self) -> None:
        """Wake every thread that is sending or receiving, at both ends."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        self._lines.close()
        with self._sending:
            self._connection.close()
