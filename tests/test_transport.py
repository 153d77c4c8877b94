import select
import socket
import threading
import time
from base64 import b64encode
from contextlib import closing, contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from slack_listener import deadline, json_api
from slack_listener.errors import Unavailable
from slack_listener.simulator import SlackSimulator
from slack_listener.transport import Transport, Unanswered


@contextmanager
def raw_server(serve):
    """Yield an address at which `serve(request's head, socket)` answers."""

    class Handler(StreamRequestHandler):
        def handle(self):
            head = b""
            while (line := self.rfile.readline()).strip():
                head += line
            with suppress(OSError):
                serve(head.decode(), self.connection)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def trickling_after(start):
    def serve(head, connection):
        connection.sendall(start)
        while True:
            connection.sendall(b"1")
            time.sleep(0.02)

    return serve


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 OK\r\nX-Endless: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\n",
    ],
)
def test_any_part_of_a_response_that_trickles_times_out(start, monkeypatch):
    monkeypatch.setattr(json_api, "TIMEOUT_SECONDS", 0.2)
    with raw_server(trickling_after(start)) as address:
        with closing(Transport()) as transport, pytest.raises(Unavailable, match="timed out"):
            transport.get(f"http://{address}/", 0.2)
        api = json_api.JsonApi("The runner", f"http://{address}", {}, "")
        with closing(api), pytest.raises(Unavailable, match="timed out"):
            api.send("GET", "/")


def test_a_large_transfer_that_keeps_its_pace_outlasts_the_deadline():
    piece = bytes(100 * deadline.SLOWEST_BYTES_PER_SECOND)

    def serve(head, connection):
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(10):
            connection.sendall(piece)
            time.sleep(0.25)

    with raw_server(serve) as address, closing(Transport()) as transport:
        assert len(transport.get(f"http://{address}/", 2).body) == 10 * len(piece)


def test_a_name_look_up_that_hangs_times_out_with_nothing_sent(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: released.wait() and [])
    with closing(Transport()) as transport, pytest.raises(Unavailable, match="timed out") as caught:
        transport.get("http://127.0.0.1/", 0.1)
    released.set()
    assert not isinstance(caught.value, Unanswered)


def test_a_proxy_carries_tls_in_one_tunnel_unless_the_host_is_exempt(monkeypatch):
    heads = []

    def tunnel(head, client):
        heads.append(head)
        with socket.create_connection(("127.0.0.1", int(slack.origin.split(":")[2]))) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (server if source is client else client).sendall(data)

    with SlackSimulator(tls=True) as slack, raw_server(tunnel) as proxy:
        monkeypatch.setenv("SSL_CERT_FILE", slack.ca_file)
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@{proxy}")
        url = f"{slack.url}auth.test"
        with closing(Transport()) as transport:
            assert [transport.get(url, 20).status for _ in range(2)] == [200, 200]
            slack.fail("auth.test", "drop")
            with pytest.raises(Unanswered):
                transport.get(url, 20)
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
            assert transport.get(url, 20).status == 200
        [head] = heads
        assert head.startswith("CONNECT") and b64encode(b"me:p@ss").decode() in head

        monkeypatch.delenv("NO_PROXY")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", slack.ca_file)
        with closing(json_api.JsonApi("The runner", slack.url, {}, "")) as api:
            assert api.send("GET", "/auth.test").ok
        assert len(heads) == 2


def test_a_malformed_token_is_not_quoted(slack):
    with closing(Transport()) as transport, pytest.raises(Unavailable) as caught:
        transport.request("POST", slack.url, 20, headers={"Authorization": "hunter2\nx"})
    assert "hunter2" not in str(caught.value)
