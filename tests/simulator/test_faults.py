import time
from contextlib import closing
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection

import pytest
from slack_sdk.errors import SlackApiError

from slack_listener.simulator import SlackSimulator


@pytest.mark.parametrize(
    ("fault", "raised", "status", "posts"),
    [
        ("fatal_error", SlackApiError, 200, 0),
        ("429", SlackApiError, 429, 0),
        ("503", SlackApiError, 503, 0),
        ("drop", ConnectionError, 0, 0),
        ("drop_after", ConnectionError, 0, 1),
        ("500_after", SlackApiError, 500, 1),
    ],
)
def test_fault_strikes_once(slack, client, channel, fault, raised, status, posts):
    slack.fail("chat.postMessage", fault)
    with pytest.raises(raised):
        client.chat_postMessage(channel=channel, text="a")
    assert (slack.calls[0].status, len(slack.history(channel))) == (status, posts)
    assert client.chat_postMessage(channel=channel, text="a")["ok"]


def test_lasting_fault_hits_matching_calls_until_healed(slack, client, channel, refusal):
    slack.fail("*", "429", times=None, when=lambda args: "channel" in args, retry_after_seconds=7)
    assert client.auth_test()["ok"]
    for method in (client.conversations_history, client.conversations_info):
        assert refusal(method, channel=channel).headers["Retry-After"] == "7"
    slack.heal()
    assert client.conversations_history(channel=channel)["ok"]


def test_hooks_surround_the_effect_and_can_inject_faults(slack, client, channel, refusal):
    seen = []
    slack.hooks.append(lambda phase, *_: seen.append((phase, len(slack.history(channel)))))
    client.chat_postMessage(channel=channel, text="a")
    assert seen == [("before", 0), ("after", 1)]
    slack.hooks.append(lambda *_: "fatal_error")
    assert refusal(client.auth_test)["error"] == "fatal_error"


def test_rate_windows_follow_slacks_clock(slack, client, refusal):
    slack.rate_limits = True
    for _ in range(20):
        client.conversations_list()
    slack.clock_offset_seconds = int(refusal(client.conversations_list).headers["Retry-After"])
    date = parsedate_to_datetime(client.conversations_list().headers["Date"])
    assert date.timestamp() > time.time() + 30


def test_posts_are_limited_per_channel(slack, client, channel, refusal):
    slack.rate_limits = True
    for _ in range(5):
        client.chat_postMessage(channel=channel, text="a")
    assert refusal(client.chat_postMessage, channel=channel, text="a").status_code == 429
    assert client.chat_postMessage(channel=slack.add_channel("other"), text="a")["ok"]


def test_capped_app_reads_fifteen_messages_a_minute(slack, client, channel, requester, refusal):
    slack.capped = True
    for _ in range(16):
        slack.say(channel, requester, "a")
    assert len(client.conversations_history(channel=channel)["messages"]) == 15
    assert refusal(client.conversations_history, channel=channel).status_code == 429


def test_waiting_in_vain_times_out(slack):
    with pytest.raises(TimeoutError):
        slack.wait_until(lambda: slack.calls, timeout_seconds=0)


def test_a_stopped_simulator_hangs_up_on_open_connections():
    with SlackSimulator() as slack:
        connection = HTTPConnection(slack.origin.removeprefix("http://"), timeout=30)
        connection.request("POST", "/api/auth.test")
        connection.getresponse().read()
    with closing(connection):
        assert connection.sock.recv(1) == b""
