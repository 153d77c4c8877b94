"""Pass Slack's events to the runner's webhook, and echo the URL challenge that it ignores.

The relay holds no secret. It echoes a challenge only after the runner accepted its signature.
"""

import json
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from slack_listener.errors import Unavailable
from slack_listener.transport import Transport

BODY_LIMIT_BYTES = 1_000_000
TIMEOUT_SECONDS = 10
_PASSED_HEADERS = ("Content-Type", "X-Slack-Signature", "X-Slack-Request-Timestamp")


def relay(webhook_url: str, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = TIMEOUT_SECONDS

        def do_POST(self) -> None:
            length = self.headers.get("Content-Length", "")
            if not length.isdecimal() or int(length) > BODY_LIMIT_BYTES:
                self.send_error(HTTPStatus.BAD_REQUEST, "Expected a body of at most 1 MB")
                return
            headers = {name: self.headers.get(name, "") for name in _PASSED_HEADERS}
            status, text = _forward(webhook_url, headers, self.rfile.read(int(length)))
            self.send_response(status)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(text.encode())

    return ThreadingHTTPServer((host, port), Handler)


def _forward(webhook_url: str, headers: dict[str, str], body: bytes) -> tuple[int, str]:
    try:
        with closing(Transport()) as transport:
            status = transport.request(
                "POST", webhook_url, TIMEOUT_SECONDS, headers=headers, body=body
            ).status
    except Unavailable:
        return HTTPStatus.BAD_GATEWAY, ""  # Slack sends the event again.
    match json.loads(body) if status < HTTPStatus.BAD_REQUEST else None:
        case {"type": "url_verification", "challenge": str(challenge)}:
            return HTTPStatus.OK, challenge
    return status, ""
