import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError


@pytest.fixture
def client(slack):
    client = WebClient(slack.bot_token, base_url=slack.url, retry_handlers=[], timeout=5)
    client.proxy = None
    return client


@pytest.fixture
def root(slack, channel, requester):
    return slack.say(channel, requester, "root")


@pytest.fixture
def refusal():
    """Make a call that must fail, and return Slack's response."""

    def call(method, **args):
        with pytest.raises(SlackApiError) as caught:
            method(**args)
        return caught.value.response

    return call
