import pytest

from slack_listener.simulator import ScriptedModel, SlackSimulator
from tests.support.agent_process import host  # noqa: F401  (it is a fixture)
from tests.support.listener import Listener
from tests.support.stand_in import Recording

pytest_plugins = ["tests.support.long", "tests.support.runner"]


@pytest.fixture
def slack():
    with SlackSimulator() as simulator:
        yield simulator


@pytest.fixture
def channel(slack):
    """For tests with no `listener`, which has a channel and a requester of its own."""
    return slack.add_channel("ops")


@pytest.fixture
def requester(slack):
    return slack.add_user("requester")


@pytest.fixture
def model():
    with ScriptedModel(lambda prompt: "The answer.") as scripted:
        yield scripted
        assert scripted.refused == []


@pytest.fixture
def listener(slack, model, tmp_path, request):
    with Listener(slack, model, tmp_path, lambda: request.getfixturevalue("host")) as made:
        yield made


@pytest.fixture(params=["sqlite", pytest.param("kv", marks=pytest.mark.xdist_group("runner"))])
def store(request, listener):
    """Runs a test on each store. Name it before any fixture that runs a tick."""
    if request.param == "kv":
        url, token = request.getfixturevalue("runner").new_kv()
        listener.env |= {"AUTOMATION_API_URL": url, "AUTOMATION_KV_TOKEN": token}


@pytest.fixture
def stand_in(monkeypatch):
    """The listener's ticks use this in place of the real agent."""
    agent = Recording()
    monkeypatch.setattr("slack_listener.tick.wiring.open_backend", lambda *_: agent)
    monkeypatch.setattr("tests.support.listener.lend", lambda *_: None)
    return agent
