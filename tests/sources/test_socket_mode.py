import pytest
from slack_sdk import WebClient
from slack_sdk.socket_mode import SocketModeClient

from slack_listener.simulator import steps
from tests.support.listener import run


@pytest.fixture
def socket_only(slack):
    """Settings under which polling makes its first pass and no more."""
    return {"SLACK_APP_TOKEN": slack.app_token, "SLACK_READS_PER_MINUTE": "1"}


BUTTONS = ["approve", "approve_all", "deny"]


def buttons(listener, ts):
    blocks = [block for post in listener.posts(ts) for block in post["blocks"]]
    return [
        each["action_id"]
        for block in blocks
        if block["type"] == "actions"
        for each in block["elements"]
    ]


def wait_until_up(listener, sockets=1):
    listener.slack.wait_until(
        lambda: listener.slack.socket_count >= sockets and listener.scan.channels
    )


def test_event_is_recorded_before_it_is_acknowledged_and_answered_once(
    listener, slack, model, socket_only
):
    """https://github.com/slackapi/bolt-python/issues/1027
    https://github.com/openclaw/openclaw/issues/25495
    """
    model.script = steps(run("true"), f"Done, {listener.mention}.")
    acknowledged_early = []

    def watch(phase, method, args):
        if method == "users.info" and not listener.ledger.open_claims():
            acknowledged_early.extend(slack.acknowledged)

    with listener.listening(**socket_only, SLACK_PROGRESS="text"):
        wait_until_up(listener)
        slack.hooks.append(watch)
        ts = listener.ask()
        listener.wait_for_answers(ts)
        slack.edit(listener.channel, ts, f"{listener.mention} edited")
        slack.wait_until(lambda: len(slack.acknowledged) == len(slack.envelopes))
    assert acknowledged_early == []
    assert len(listener.answers(ts)) == 1
    assert len(model.prompts) == 2
    assert len(listener.calls("conversations.history")) == 1


def test_events_that_a_leftover_socket_takes_are_found_by_polling(listener, slack):
    """https://github.com/openclaw/openclaw/issues/102439"""
    leftover = SocketModeClient(slack.app_token, web_client=WebClient(base_url=slack.url))
    leftover.connect()
    try:
        with listener.listening(SLACK_APP_TOKEN=slack.app_token):
            wait_until_up(listener, sockets=2)
            slack.drop_events = True
            assert listener.wait_for_answers(listener.ask()) == ["The answer."]
        slack.wait_until(lambda: slack.socket_count == 1)
    finally:
        leftover.close()
    assert "socket_shared" in listener.log


def test_event_from_a_channel_out_of_scope_is_ignored(listener, slack, socket_only):
    with listener.listening(**socket_only):
        wait_until_up(listener)
        listener.ask(channel=slack.add_channel("other"))
        slack.wait_until(lambda: len(slack.acknowledged) == 2)
    assert listener.ledger.thread_keys() == []
    assert listener.ledger.open_claims() == {}


def test_button_approves_the_rest_of_the_turn(listener, slack, model, socket_only):
    model.script = steps(run("echo 1 >> log", "HIGH"), run("echo 2 >> log", "HIGH"), "Done.")
    with listener.listening(**socket_only):
        wait_until_up(listener)
        ts = listener.ask()
        slack.wait_until(lambda: buttons(listener, ts) == BUTTONS)
        slack.click(
            listener.channel, listener.posts(ts)[0]["ts"], listener.requester, "approve_all"
        )
        assert listener.wait_for_answers(ts, 2)[1] == "Done."
    assert (listener.work(ts) / "log").read_text() == "1\n2\n"


def test_button_decides_once_and_only_for_the_requester(listener, slack, model, socket_only):
    model.script = steps(run("echo 1 >> log", "HIGH"), run("echo 2 >> log", "HIGH"), "Done.")
    with listener.listening(**socket_only):
        wait_until_up(listener)
        ts = listener.ask()
        slack.wait_until(lambda: buttons(listener, ts) == BUTTONS)
        question = listener.posts(ts)[0]["ts"]
        slack.click(listener.channel, question, slack.add_user("bystander"), "approve")
        assert "can decide" in listener.wait_for_answers(ts, 2)[1]
        for _ in range(2):
            slack.click(listener.channel, question, listener.requester, "approve")
        slack.wait_until(
            lambda: len(listener.answers(ts)) == 3 and buttons(listener, ts) == BUTTONS
        )
        stale = slack.click(listener.channel, question, listener.requester, "approve")
        slack.wait_until(
            lambda: stale in slack.acknowledged and len(listener.record(ts).outcomes) == 4
        )
    assert (listener.work(ts) / "log").read_text() == "1\n"
    assert len(listener.answers(ts)) == 3
    assert buttons(listener, ts) == []  # Nothing is left to receive a click.


def test_bad_app_token_is_reported_and_polling_goes_on(listener, slack):
    slack.revoke(slack.app_token)
    with listener.listening(SLACK_APP_TOKEN=slack.app_token) as parts:
        assert listener.wait_for_answers(listener.ask()) == ["The answer."]
    assert "SLACK_APP_TOKEN" in parts.problems.reported[0]


def test_event_has_a_new_conversation_listed_without_waiting_a_minute(listener, slack):
    settings = {"SLACK_APP_TOKEN": slack.app_token, "SLACK_DIRECT_MESSAGES": "true"}
    with listener.listening(**settings):
        wait_until_up(listener)
        direct = slack.add_dm(listener.requester)
        ts = slack.say(direct, listener.requester, "hello")
        assert listener.wait_for_answers(ts, channel=direct, timeout_seconds=40) == ["The answer."]
