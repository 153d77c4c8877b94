"""A loopback HTTP server whose behaviour is one function, for stand-ins and faulty proxies."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    headers: Message
    body: bytes

    def forward(self, origin):
        """Pass the call to a real server, and return its status and body."""
        response = requests.request(
            self.method, origin + self.path, headers=dict(self.headers), data=self.body, timeout=30
        )
        return response.status_code, response.content


@contextmanager
def http_server(respond):
    """Yield a URL. `respond(call)` returns a status and bytes or JSON, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if answer := respond(Call(self.command, self.path, self.headers, body)):
                status, content = answer
                self.send_response(status)
                self.end_headers()
                raw = isinstance(content, bytes)
                self.wfile.write(content if raw else json.dumps(content).encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
