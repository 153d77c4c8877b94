from contextlib import ExitStack, closing

import pytest

from slack_listener.clock import Clock
from slack_listener.settings import load_without_secrets
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey


@pytest.fixture
def connect(tmp_path):
    """Open the adapter on a simulator."""
    with ExitStack() as stack:

        def open_workspace(simulator, clock=None, **settings):
            variables = {
                "SLACK_API_URL": simulator.url,
                "SLACK_BOT_TOKEN": simulator.bot_token,
                "SLACK_USER_TOKEN": simulator.user_token,
                "SLACK_STATE_DIR": str(tmp_path),
            }
            workspace = Workspace(load_without_secrets(variables | settings), clock or Clock())
            return stack.enter_context(closing(workspace))

        yield open_workspace


@pytest.fixture
def workspace(connect, slack):
    return connect(slack)


@pytest.fixture
def person(requester):
    return requester


@pytest.fixture
def thread(slack, channel, person):
    return ThreadKey(channel, slack.say(channel, person, "a request"))
