"""The way out of a sandbox. Every server here is the test's own, on loopback."""

import hashlib
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import pytest

from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox.network.hosts import FURTHER_HOSTS, HOSTS_REPORTED
from slack_listener.agent.sandbox.network.rules import PROXY_PORT
from tests.support.sandboxes import web_server
from tests.support.services import wait_until

THROUGH_PROXY = "curl -sS --noproxy ''"


class Echo(BaseHTTPRequestHandler):
    """Answers with the request's target and a digest of its body. It also acts as a proxy."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.path} {hashlib.md5(body).hexdigest() if body else ''}".encode())

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers.get("Proxy-Authorization")))
        self.send_response(407 if self.path.startswith("closed") else 200)
        self.end_headers()
        self.handle_one_request()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    def started(tls=None):
        server = stack.enter_context(web_server(Echo, tls))
        server.seen = []
        return server

    with ExitStack() as stack:
        yield started


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Names under .test are this machine, other names do not exist, and it has no proxy."""
    real, asked = socket.getaddrinfo, []

    def look_up(host, port, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        asked.append(name)
        if name in ("localhost", "127.0.0.1") or name.endswith(".test"):
            return real("127.0.0.1", port, *arguments, **options)
        raise socket.gaierror("no such name")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for scheme in ("http", "https", "all", "no"):
        for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY"):
            monkeypatch.delenv(name, raising=False)
    return asked


@pytest.mark.parametrize("tunnel", ["", "--proxytunnel"])
@pytest.mark.parametrize("host", ["127.0.0.1", "harmless.test"])
def test_default_refuses_the_machine_under_any_name_and_says_why(box, serve, host, tunnel):
    server = serve()
    where = f"{host}:{server.server_port}"
    result = box.run(f"{THROUGH_PROXY} -f {tunnel} http://{where}/")
    assert result.exit_code and "403" in result.output
    assert f"adding {where} to AGENT_NETWORK" in result.text
    assert (server.seen, box.hosts) == ([], [(where, False)])


def test_there_is_no_way_round_the_proxy_and_loopback_is_the_sandboxs_own(box, serve):
    server = serve()
    address = f"http://127.0.0.1:{server.server_port}"
    assert box.run(f"curl -s --noproxy '*' {address}").exit_code == 7
    box.run(f"echo own > a; {sys.executable} -m http.server {server.server_port} 2>/dev/null >&2 &")
    wait_until(lambda: box.run(f"curl -s {address}/a").output == "own", "the agent's server")
    assert server.seen == []


def test_proxy_has_no_port_on_the_machine(box):
    box.run("true")
    with socket.create_server(("127.0.0.1", PROXY_PORT)):
        assert box.run(f"curl -s --noproxy '*' 127.0.0.1:{PROXY_PORT}").output.startswith("A proxy")


def test_listed_host_is_reached_and_no_other_is_looked_up(open_box, serve, names):
    listed, other = serve().server_port, serve().server_port
    box = open_box(AGENT_NETWORK=f"wiki.test:{listed}")
    sent = box.run("head -c 5M /dev/urandom | tee body | md5sum").output.split()[0]
    for option in ("", "--proxytunnel"):
        upload = f"curl -sS {option} -H Expect: --data-binary @body wiki.test:{listed}/a?b"
        assert box.run(upload).output == f"/a?b {sent}"
    for where in (f"wiki.test:{other}", f"other.test:{listed}"):
        assert "not on the list" in box.run(f"curl -sS {where}").output
    assert "other.test" not in names
    assert box.hosts[:2] == [(f"wiki.test:{listed}", True), (f"wiki.test:{other}", False)]


def test_listed_loopback_port_needs_no_proxy_support(open_box, serve):
    port = serve().server_port
    box = open_box(AGENT_NETWORK=f"localhost:{port}")
    assert box.run(f"curl -sS --noproxy '*' localhost:{port}/plain").output == "/plain "


@pytest.mark.parametrize(("setting", "works"), [("host", 1), ("127.0.0.1", 1), ("none", 0)])
def test_words_of_the_setting(open_box, serve, setting, works):
    box, server = open_box(AGENT_NETWORK=setting), serve()
    box.run(f"{THROUGH_PROXY} 127.0.0.1:{server.server_port}")
    assert len(server.seen) == works


def test_host_that_cannot_be_reached_is_named(box):
    assert "Cannot reach absent.example:80" in box.run("curl -sS absent.example").output


def test_many_connections_all_get_their_answers(open_box, serve):
    port = serve().server_port
    box = open_box(AGENT_NETWORK="wiki.test")
    result = box.run(f"curl -s -Z --parallel-max 4 'wiki.test:{port}/[1-300]'", timeout=120)
    assert result.output.count("/") == 300


def test_machines_certificates_are_honoured(open_box, serve, tmp_path, monkeypatch):
    certificate, key = tmp_path / "own.pem", tmp_path / "own.key"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=own -addext subjectAltName=DNS:wiki.test"
    arguments = [*make.split(), "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
    box = open_box(AGENT_NETWORK="wiki.test")
    fetched = box.run(f"curl -s https://wiki.test:{serve(tls).server_port}/safe; cat {key}")
    assert fetched.output.startswith("/safe ") and "PRIVATE KEY" not in fetched.output


@pytest.fixture
def upstream(serve, monkeypatch):
    server = serve()
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{server.server_port}")
    return server


def test_machines_proxy_carries_what_is_allowed_and_keeps_its_password(upstream, open_box):
    box = open_box()
    assert box.run("curl -sS far.example/a").output == "http://far.example/a "
    assert box.run("curl -sS --proxytunnel far.example/b").output == "/b "
    assert box.run("curl -sS --proxytunnel closed.example").exit_code
    assert "AGENT_NETWORK" in box.run("curl -sS near.test").output
    account = "Basic bWU6cEBzcw=="
    assert upstream.seen[:2] == [("http://far.example/a", account), ("far.example:80", account)]
    assert not [path for path, _ in upstream.seen if "near" in path]
    assert "p%40ss" not in box.run("env").output


def test_second_request_on_a_connection_does_not_reach_the_machines_proxy(open_box, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as upstream:
        upstream.settimeout(60)
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{upstream.getsockname()[1]}")
        box = open_box()
        first = r"POST http://far.example/ HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody"
        second = r"GET http://near.test/ HTTP/1.1\r\n\r\n"
        box.run(f"exec 5<>/dev/tcp/127.0.0.1/{PROXY_PORT}; printf '{first}{second}' >&5")
        with upstream.accept()[0] as connection, connection.makefile("rb") as received:
            connection.shutdown(socket.SHUT_WR)
            assert received.read().endswith(b"\r\n\r\nbody")


def test_without_a_sandbox_programs_use_the_machines_proxy_themselves(upstream, open_box):
    assert open_box(Isolation.LANDLOCK).run("curl -s a.example").output == "http://a.example/ "


def test_hosts_reported_are_bounded_and_refusals_hide_none_that_was_reached(open_box, serve):
    port = serve().server_port
    box = open_box(AGENT_NETWORK="wiki.test")
    flood = f"curl -s 'http://h[1-{HOSTS_REPORTED + 20}].test' h1.test >/dev/null"
    box.run(f"{flood}; curl -s wiki.test:{port} wiki.test:{port}", timeout=120)
    assert len(box.hosts) == HOSTS_REPORTED + 2
    assert box.hosts[-2:] == [(FURTHER_HOSTS, False), (f"wiki.test:{port}", True)]
