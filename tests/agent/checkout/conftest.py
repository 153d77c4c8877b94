from contextlib import ExitStack

import pytest

from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.events import Answered
from slack_listener.agent.interface import Isolation
from slack_listener.agent.sandbox import bubblewrap, landlock
from slack_listener.simulator import steps
from tests.support.agent_sessions import Agent
from tests.support.git import make_origin
from tests.support.listener import run

FILES = {"app.py": "one\n", "requirements.txt": "a\n", "docs/old.md": "old\n"}


@pytest.fixture
def origin(tmp_path):
    return make_origin(tmp_path / "hosted" / "app", FILES)


@pytest.fixture
def place():
    """Where the agent works: `overlay`, `copy`, `landlock` or `server`. Tests parametrize it."""
    return "overlay"


@pytest.fixture
def team(place, origin, tmp_path, model, request, monkeypatch):
    with ExitStack() as held:
        where = "runner" if place == "server" else "host"
        agent = held.enter_context(
            Agent(tmp_path, model.env, **{where: request.getfixturevalue(where)})
        )
        if place == "landlock":
            if not landlock.is_available():
                pytest.skip("needs Landlock")
            agent.backend._workplace().isolation = Isolation.LANDLOCK
        elif place != "server" and bubblewrap.obstacle():
            pytest.skip("needs bubblewrap")
        elif place == "copy":
            monkeypatch.setattr(bubblewrap, "has_overlays", lambda _: False)
        elif place == "overlay" and not bubblewrap.has_overlays(agent.state_dir):
            pytest.skip("needs overlays")
        yield Team(agent, model, Repository(str(origin)))


class Team:
    """Threads whose agent runs one command, and answers with its output."""

    def __init__(self, agent, model, repository):
        self.agent = agent
        self.backend = agent.backend
        self.repository = repository
        self.fields = {"repositories": (repository,)}
        self.last = None
        self._model = model

    def start(self, command, thread=None, **fields):
        marked = f"echo '<'out'>'; ({command}) 2>&1 | cat; echo '</'out'>'"
        self._model.script = steps(run(marked), lambda prompt: prompt.results[-1])
        self.last = (thread or self.agent.thread()).start("go", **(self.fields | fields))
        return self.last

    def run(self, command, thread=None, **fields):
        ending = self.start(command, thread, **fields).ending()
        assert isinstance(ending, Answered), ending
        return ending.text.partition("<out>")[2].partition("</out>")[0].replace("\r", "").strip()
