"""The HTTP server under the simulators: a function from request to response, on a free port."""

import json
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message as Headers
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

HOST = "127.0.0.1"

type Json = dict[str, Any]
type Hook = Callable[[str, str, Json], object]
"""Called as hook("before" or "after", method, args). A string returned before names a fault."""


@dataclass(frozen=True)
class HttpRequest:
    method: str
    target: str
    headers: Headers
    body: bytes

    @property
    def bearer_token(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")


@dataclass(frozen=True)
class HttpResponse:
    status: int
    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    headers: dict[str, str] = field(default_factory=dict)
    seconds_per_byte: float = 0.0  # The body trickles at this pace.

    @classmethod
    def json(cls, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> Self:
        content = json.dumps(body).encode()
        return cls(status, content, "application/json; charset=utf-8", headers or {})


def run_hooks(hooks: list[Hook], phase: str, method: str, args: Json) -> str | None:
    """Run every hook, and return the first fault that one of them names."""
    results = [hook(phase, method, args) for hook in tuple(hooks)]
    return next((result for result in results if isinstance(result, str)), None)


class LoopbackServer(ThreadingTCPServer):
    """Serves `respond` on a thread per connection. A response of None drops the connection.

    Connections stay open between requests, until the client or `close_connections` ends them.
    """

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self,
        respond: Callable[[HttpRequest], HttpResponse | None],
        clock: Callable[[], float] = time.time,
        tls: ssl.SSLContext | None = None,
        on_connect: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__((HOST, 0), _Handler)
        self.respond = respond
        self.clock = clock
        self.origin = f"{'https' if tls else 'http'}://{HOST}:{self.server_address[1]}"
        self._tls = tls
        self._on_connect = on_connect
        self._connections: set[socket.socket] = set()

    def start(self) -> None:
        # Stopping waits for the next poll, and every test stops a server.
        poll_seconds = 0.02
        threading.Thread(target=self.serve_forever, args=[poll_seconds], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        self.close_connections()

    def close_connections(self) -> None:
        for connection in tuple(self._connections):
            with suppress(OSError):  # The client may have closed it just now.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:
            # The handshake happens at the first read, on the connection's own thread.
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self._connections.add(connection)
        return connection, address

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            self._on_connect()
            super().finish_request(request, client_address)
        finally:
            self._connections.discard(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests kill clients in mid-call on purpose.
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = HttpRequest(self.command, self.path, self.headers, self.rfile.read(length))
        response = self.server.respond(request) if len(request.body) == length else None
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        headers = {
            "Date": formatdate(self.server.clock(), usegmt=True),
            "Content-Type": response.content_type,
            "Content-Length": str(len(response.body)),
        }
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if not response.seconds_per_byte:
            self.wfile.write(response.body)
            return
        for byte in response.body:
            self.wfile.write(bytes([byte]))
            time.sleep(response.seconds_per_byte)

    def do_GET(self) -> None:
        self.do_POST()

    def do_PATCH(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the access log out of the demo's output."""
