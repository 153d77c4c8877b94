import pytest

from slack_listener.simulator import GitHubSimulator
from tests.support.pull_requests import Conversation


@pytest.fixture
def github(tmp_path):
    with GitHubSimulator(tmp_path / "github") as simulator:
        yield simulator


@pytest.fixture
def shop(github, listener):
    made = github.add_repository("acme/shop", {"README": "A shop, on postgres.\n"})
    listener.env |= github.env | {"AGENT_REPOSITORY": made.address}
    return made


@pytest.fixture
def thread(listener, shop):
    return Conversation(listener)
