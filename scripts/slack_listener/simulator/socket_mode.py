"""Socket Mode: a WebSocket endpoint that pushes each envelope to one of its connections."""

import itertools
import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from .loopback import HOST, Json

if TYPE_CHECKING:
    from websockets.sync.server import Server, ServerConnection

MAX_CONNECTIONS = 10

# Tests kill clients in mid-handshake on purpose, which websockets would log as errors.
_silent = logging.Logger(__name__, level=logging.CRITICAL)


class SocketHub:
    def __init__(self, app_id: str) -> None:
        self.acknowledged: list[str] = []
        self.envelopes: list[Json] = []
        self._app_id = app_id
        self._lock = threading.Lock()
        self._server: Server | None = None
        self._connections: list[ServerConnection] = []
        self._rotation = itertools.count()
        # One sender keeps frames in order, and keeps a frozen client from blocking the workspace.
        self._sender = ThreadPoolExecutor(max_workers=1)

    @property
    def count(self) -> int:
        return len(self._connections)

    def open(self) -> str:
        """The address to connect to. The endpoint starts on first use."""
        from websockets.sync.server import serve

        with self._lock:
            if self._server is None:
                self._server = serve(
                    self._serve, HOST, 0, ping_interval=None, close_timeout=0.1, logger=_silent
                )
                threading.Thread(target=self._server.serve_forever, daemon=True).start()
            return f"ws://{HOST}:{self._server.socket.getsockname()[1]}/link/?ticket={uuid4()}"

    def send(self, kind: str, payload: Json) -> str | None:
        """Push an envelope and return its id. With no connection it is lost."""
        envelope_id = str(uuid4())
        envelope = {
            "envelope_id": envelope_id,
            "type": kind,
            "payload": payload,
            "accepts_response_payload": False,
        }
        with self._lock:
            if not self._connections:
                return None
            self.envelopes.append(envelope)
            self._push(self._connections[next(self._rotation) % self.count], envelope)
        return envelope_id

    def disconnect(self, reason: str | None = None) -> None:
        """Close every connection, after a `disconnect` frame if there is a reason to give."""
        with self._lock:
            for connection in self._connections:
                if reason:
                    self._push(connection, {"type": "disconnect", "reason": reason})
                self._sender.submit(connection.close)
            self._connections = []

    def stop(self) -> None:
        if self._server is not None:
            self._server.shutdown()
            self.disconnect()

    def _push(self, connection: ServerConnection, frame: Json) -> None:
        # A frame for a connection that has just died is lost, as it is with Slack.
        self._sender.submit(connection.send, json.dumps(frame))

    def _serve(self, connection: ServerConnection) -> None:
        with self._lock:
            if self.count == MAX_CONNECTIONS:
                return
            self._connections.append(connection)
            info = {"app_id": self._app_id}
            hello = {"type": "hello", "num_connections": self.count, "connection_info": info}
            self._push(connection, hello)
        try:
            for frame in connection:
                self.acknowledged.append(json.loads(frame)["envelope_id"])
        finally:
            with self._lock, suppress(ValueError):
                self._connections.remove(connection)
