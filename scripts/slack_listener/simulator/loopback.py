"""The HTTP server under both simulators: a function from request to response, on a free port."""

import json
import socket
import sys
import threading
import time
from collections.abc import Callable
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

    @classmethod
    def json(cls, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> Self:
        content = json.dumps(body).encode()
        return cls(status, content, "application/json; charset=utf-8", headers or {})


def run_hooks(hooks: list[Hook], phase: str, method: str, args: Json) -> str | None:
    """Run every hook, and return the first fault that one of them names."""
    results = [hook(phase, method, args) for hook in tuple(hooks)]
    return next((result for result in results if isinstance(result, str)), None)


class LoopbackServer(ThreadingTCPServer):
    """Serves `respond` on a thread per connection. A response of None drops the connection."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(
        self,
        respond: Callable[[HttpRequest], HttpResponse | None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__((HOST, 0), _Handler)
        self.respond = respond
        self.clock = clock
        self.origin = f"http://{HOST}:{self.server_address[1]}"

    def start(self) -> None:
        # Stopping waits for the next poll, and every test stops a server.
        poll_seconds = 0.02
        threading.Thread(target=self.serve_forever, args=[poll_seconds], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Tests kill clients in mid-call on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = HttpRequest(self.path, self.headers, self.rfile.read(length))
        response = self.server.respond(request) if len(request.body) == length else None
        if response is None:
            self.close_connection = True
            return
        self.send_response_only(response.status)
        self.send_header("Date", formatdate(self.server.clock(), usegmt=True))
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(response.body)

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the access log out of the demo's output."""
