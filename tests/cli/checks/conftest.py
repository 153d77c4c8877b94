import socket

import pytest

from slack_listener.agent.embedded.backend import EmbeddedBackend
from tests.support.agent_process import LentHost


@pytest.fixture(autouse=True)
def shared_agent_process(monkeypatch, request):
    """Loading the SDK takes seconds, so a `doctor` in this process uses the shared one."""
    lent = LentHost(request.getfixturevalue("host"))
    lent.started = request.getfixturevalue("host").started
    monkeypatch.setattr(EmbeddedBackend, "_live_host", lambda backend: lent)


@pytest.fixture
def doctor(cli):
    """What was found at one level, as one text, with the exit code checked against it."""

    def run(level="fail", **settings):
        ran = cli("doctor", "--json", "--skip-model", **settings)
        assert ran.code == any(each["level"] == "fail" for each in ran.json)
        return "\n".join(each["text"] for each in ran.json if each["level"] == level)

    return run


@pytest.fixture
def closed_port():
    """It is held, so nothing else can listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
