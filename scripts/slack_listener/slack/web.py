"""slack_sdk's client, sending over connections that stay open."""

from typing import Any
from urllib.request import Request

from slack_sdk import WebClient

from slack_listener.slack import decoding
from slack_listener.transport import Transport

TIMEOUT_SECONDS = 20


class PooledWebClient(WebClient):
    def __init__(self, base_url: str, transport: Transport) -> None:
        # By default slack_sdk sends a POST again after a dropped connection, doubling messages.
        super().__init__(base_url=base_url, timeout=TIMEOUT_SECONDS, retry_handlers=[])
        self._transport = transport

    def _perform_urllib_http_request_internal(self, url: str, req: Request) -> dict[str, Any]:
        """slack_sdk has no public hook for the transport. This is the one place where it sends."""
        body = req.data if isinstance(req.data, bytes) else b""
        response = self._transport.request(
            "POST", url, self.timeout, headers=dict(req.header_items()), body=body
        )
        return {
            "status": response.status,
            "headers": response.headers,
            "body": response.body.decode(errors="replace"),
            "parsed_body": decoding.loads(response.body),
        }
