"""Reading the head of a request to the proxy. Nothing here touches the network."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from slack_listener.agent.sandbox.network.rules import Destination

HEAD_BYTES = 65_536
HEAD_END = b"\r\n\r\n"
TOO_LONG = f"A head may have at most {HEAD_BYTES} bytes."

_REQUEST_LINE = re.compile(r"([A-Z-]{1,20}) ([!-~\x80-\xff]+) (HTTP/1\.[01])")
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*+([^\r\n\0]*+)", re.ASCII)
_HOST = re.compile(r"[a-z0-9_.-]{1,253}|[0-9a-f:.]{2,45}")
_REPLACED = {"host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"}


class Request(NamedTuple):
    method: str
    destination: Destination
    path: str
    version: str
    headers: list[tuple[str, str]]

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    @property
    def body_bytes(self) -> int | None:
        """None if the body is chunked, or its length is not one plain number."""
        lengths = [value for name, value in self.headers if name.lower() == "content-length"]
        is_chunked = any(name.lower() == "transfer-encoding" for name, _ in self.headers)
        if is_chunked or len(lengths) > 1 or not re.fullmatch(r"[0-9]{0,18}", "".join(lengths)):
            return None
        return int("".join(lengths) or 0)

    def head(self, *, for_proxy: bool, extra: list[tuple[str, str]]) -> bytes:
        """The head to send on. It asks for one exchange, as the next may be for another host."""
        if self.is_tunnel:
            target, headers = str(self.destination), [("Host", str(self.destination))]
        else:
            authority = str(self.destination).removesuffix(":80")
            target = f"http://{authority}{self.path}" if for_proxy else self.path
            kept = [each for each in self.headers if each[0].lower() not in _REPLACED]
            headers = [("Host", authority), *kept, ("Connection", "close")]
        lines = [f"{self.method} {target} {self.version}", *map(": ".join, (*headers, *extra))]
        return "\r\n".join(lines).encode("latin-1") + HEAD_END


def parse(head: bytes) -> Request:
    """Raises ValueError, with words for the client."""
    if len(head) > HEAD_BYTES:
        raise ValueError(TOO_LONG)
    first, *rest = head.decode("latin-1").split("\r\n")
    line, headers = _REQUEST_LINE.fullmatch(first), [_HEADER.fullmatch(each) for each in rest]
    if not line or not all(headers):
        raise ValueError("This is not an HTTP request.")
    method, target, version = line.groups()
    is_tunnel = method == "CONNECT"
    try:
        address = urlsplit(f"http://{target}" if is_tunnel else target)
        host, port = (address.hostname or "").removesuffix("."), address.port
    except ValueError:
        raise ValueError("The address is malformed.") from None
    lacks_port = port == 0 or (is_tunnel and port is None)
    if address.scheme != "http" or not _HOST.fullmatch(host) or lacks_port:
        raise ValueError("A proxy needs an http:// address, or CONNECT with a host and a port.")
    path = (address.path or "/") + (f"?{address.query}" if address.query else "")
    pairs = [(each[1], each[2]) for each in headers if each]
    return Request(method, Destination(host, port or 80), path, version, pairs)
