"""Serving the connections that programs make to the listening sockets in their sandbox."""

import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http import HTTPStatus

from slack_listener import background
from slack_listener.agent.sandbox.network import connect, request
from slack_listener.agent.sandbox.network.request import HEAD_BYTES, HEAD_END, Request
from slack_listener.agent.sandbox.network.rules import PROXY_PORT, Destination, Rules

# A connection takes two descriptors and two threads of the process that all sandboxes share.
CONNECTIONS = 128
HEAD_SECONDS = 30
CHUNK_BYTES = 65_536
DRAINED_CHUNKS = 256


class _Failure(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        # Many programs show only the status line of a tunnel that failed.
        text = " ".join(reason.split()).encode("ascii", errors="replace")
        head = b"HTTP/1.1 %d %b\r\nContent-Type: text/plain\r\nConnection: close" % (status, text)
        self.response = b"%b\r\nContent-Length: %d\r\n\r\n%b\n" % (head, len(text) + 1, text)


class Proxy:
    """`record` gets each destination, with the refusal if there was one."""

    def __init__(
        self,
        listeners: Mapping[int, socket.socket],
        rules: Rules,
        proxies: Mapping[str, str],
        record: Callable[[Destination, str], None],
    ) -> None:
        self._rules = rules
        self._proxies = proxies
        self._record = record
        self._free = threading.Semaphore(CONNECTIONS)
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._is_closed = False
        for port, listener in listeners.items():
            background.start("proxy", partial(self._accept, listener, port))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for each in self._open:
                _shut(each, socket.SHUT_RDWR)

    @contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Until the block ends, closing the proxy wakes whoever waits on the connection."""
        with connection:
            with self._lock:
                if self._is_closed:
                    raise ConnectionAbortedError
                self._open.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open.remove(connection)

    def _accept(self, listener: socket.socket, port: int) -> None:
        with suppress(ConnectionAbortedError), self._tracked(listener):
            while self._free.acquire() and not self._is_closed:
                try:
                    client, _ = listener.accept()
                except OSError:  # The proxy was closed, or descriptors have run out for now.
                    self._free.release()
                    time.sleep(0.1)
                else:
                    background.start("proxy_connection", partial(self._serve, client, port))

    def _serve(self, client: socket.socket, port: int) -> None:
        try:
            with suppress(OSError), ExitStack() as stack:
                stack.enter_context(self._tracked(client))
                if port == PROXY_PORT:
                    self._serve_request(client, stack)
                else:
                    self._forward(client, Destination("localhost", port), stack)
        finally:
            self._free.release()

    def _forward(self, client: socket.socket, destination: Destination, stack: ExitStack) -> None:
        with suppress(_Failure):
            _relay(client, stack.enter_context(self._tracked(self._connect(destination, None))))

    def _serve_request(self, client: socket.socket, stack: ExitStack) -> None:
        try:
            asked = _read_request(client)
            scheme = "https" if asked.is_tunnel else "http"
            upstream = connect.upstream_for(asked.destination, scheme, self._proxies)
            # Whatever followed the request would reach the upstream proxy without being judged.
            limit = _body_bytes(asked) if upstream and not asked.is_tunnel else None
            server = stack.enter_context(self._tracked(self._connect(asked.destination, upstream)))
            _introduce(asked, client, server, upstream)
        except _Failure as failure:
            client.sendall(failure.response)
            _drain(client)
        else:
            _relay(client, server, limit)

    def _connect(
        self, destination: Destination, upstream: connect.Upstream | None
    ) -> socket.socket:
        try:
            if upstream:
                server = connect.through(upstream, destination, self._rules)
            else:
                server = connect.direct(destination, self._rules)
        except connect.Refused:
            refusal = self._rules.refusal(destination)
            self._record(destination, refusal)
            raise _Failure(HTTPStatus.FORBIDDEN, refusal) from None
        except (OSError, ValueError) as error:
            raise _Failure(HTTPStatus.BAD_GATEWAY, f"Cannot reach {destination}: {error}") from None
        self._record(destination, "")
        return server


def _read_request(client: socket.socket) -> Request:
    try:
        return request.parse(_read_head(client))
    except ValueError as error:
        raise _Failure(HTTPStatus.BAD_REQUEST, str(error)) from None


def _body_bytes(asked: Request) -> int:
    if asked.body_bytes is None:
        raise _Failure(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length, or use HTTPS.")
    return asked.body_bytes


def _read_head(connection: socket.socket) -> bytes:
    """It reads one byte at a time, which leaves all that follows the head for the relay."""
    connection.settimeout(HEAD_SECONDS)
    head = bytearray()
    while not head.endswith(HEAD_END):
        if len(head) >= HEAD_BYTES:
            raise _Failure(HTTPStatus.BAD_REQUEST, request.TOO_LONG)
        byte = connection.recv(1)
        if not byte:
            raise ConnectionResetError
        head += byte
    return bytes(head.removesuffix(HEAD_END))


def _introduce(
    asked: Request, client: socket.socket, server: socket.socket, upstream: connect.Upstream | None
) -> None:
    """Send what must go before the relay can start."""
    if upstream or not asked.is_tunnel:
        extra = upstream.headers if upstream else []
        server.sendall(asked.head(for_proxy=upstream is not None, extra=extra))
    if upstream and asked.is_tunnel:
        status = _read_head(server).partition(b"\r\n")[0].decode("latin-1").partition(" ")[2]
        if not status.startswith("2"):
            reason = f"This machine's own proxy answered {status[:200]} for {asked.destination}."
            raise _Failure(HTTPStatus.BAD_GATEWAY, reason)
    if asked.is_tunnel:
        client.sendall(b"HTTP/1.1 200 Connection established" + HEAD_END)


def _relay(client: socket.socket, server: socket.socket, limit: int | None = None) -> None:
    """Copy both ways until the server has finished. At most `limit` bytes go to it."""

    def send() -> None:
        if not _copy(client, server, limit):
            _shut(server, socket.SHUT_RDWR)
        elif limit is None:
            _shut(server, socket.SHUT_WR)

    for each in (client, server):
        each.settimeout(None)
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sending = background.start("proxy_upload", send)
    _copy(server, client, None)
    _shut(client, socket.SHUT_WR)
    with suppress(TimeoutError):
        sending.result(HEAD_SECONDS)
    _shut(client, socket.SHUT_RD)
    _shut(server, socket.SHUT_RDWR)
    sending.result()


def _copy(source: socket.socket, target: socket.socket, limit: int | None) -> bool:
    """False if either side broke off."""
    try:
        while limit != 0:
            chunk = source.recv(min(CHUNK_BYTES, limit or CHUNK_BYTES))
            if not chunk:
                break
            target.sendall(chunk)
            if limit is not None:
                limit -= len(chunk)
    except OSError:
        return False
    return True


def _drain(client: socket.socket) -> None:
    """Closing with input unread resets the connection, and the client may then miss the reason."""
    _shut(client, socket.SHUT_WR)
    for _ in range(DRAINED_CHUNKS):
        if not client.recv(CHUNK_BYTES):
            return


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        socket.socket.shutdown(connection, how)  # A TLS socket's own method would drop its TLS.
