"""Describing a sandbox without a tick, and looking at its processes from outside."""

import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer
from pathlib import Path

from slack_listener.agent.interface import Conversation, Job
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.settings import load
from slack_listener.thread_key import ThreadKey


def spec_in(folder, isolation, thread="1.000001", **variables):
    own = {"SLACK_STATE_DIR": folder / "state", "SLACK_LISTENER_ENV_FILE": folder / ".env"}
    settings = load({name: str(value) for name, value in (own | variables).items()})
    job = Job(
        ThreadKey("C1", thread),
        Conversation("conversation"),
        lead="",
        notes=(),
        verdict=None,
        llm={},
        secrets=settings.secrets_for_agent,
        instructions="",
        skills=tuple(map(str, settings.skills)),
        mcp_servers=dict(settings.mcp_servers or {}),
        environment=dict(settings.env or {}),
        network=settings.network,
    )
    return spec_for(settings, job, isolation)


def unique_sleep():
    """A command that `running` can tell from every other on the machine."""
    return f"sleep 300.{uuid.uuid4().int % 10**12}"


def running(command):
    """How many processes have exactly this command line."""
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes().replace(b"\0", b" ").strip() == command.encode()
    return count


@contextmanager
def web_server(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
