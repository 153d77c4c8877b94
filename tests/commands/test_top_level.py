"""Commands at the top level of a direct message find their turn.

https://github.com/NousResearch/hermes-agent/issues/59020
"""

import json
import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from slack_listener.commands import decide, top_level
from slack_listener.errors import LeaseLost
from slack_listener.simulator import steps
from slack_listener.threads import wording
from slack_listener.turn.forwarder import Forwarder
from tests.support.listener import run


@pytest.fixture
def dm(listener, slack, model):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    model.script = steps(run("echo ran >> count", risk="HIGH"), "Done.")
    return slack.add_dm(listener.requester)


@pytest.fixture
def send(listener, dm):
    """Says something at the top level. The second tick sees to what the first forwarded."""

    def sent(text):
        ts = listener.say(text, channel=dm)
        for _ in range(2):
            listener.tick()
        return ts

    return sent


@pytest.fixture
def say_at(listener, slack, dm):
    """Slack's clock stands still meanwhile, as a moment's delay would make the message later."""

    def said(text, at):
        with mock.patch.object(slack, "now", lambda: at):
            return listener.say(text, channel=dm)

    return said


@pytest.fixture
def runs(listener, dm):
    def count(ts):
        path = listener.work(ts, dm) / "count"
        return len(path.read_text().split()) if path.exists() else 0

    return count


def test_status_and_stop_find_the_running_turn(listener, slack, model, dm):
    model.script = steps(run("touch began; sleep 600"))
    asked = listener.say("work", channel=dm)
    with listener.listening():
        slack.wait_until((listener.work(asked, dm) / "began").exists, 60)
        [status] = listener.wait_for_answers(listener.say("!status", channel=dm), channel=dm)
        stop = listener.say("!stop", channel=dm)
        listener.wait_for_answers(asked, channel=dm)
        listener.wait_for_answers(stop, channel=dm)
    link = slack.permalink(dm, asked)
    assert status.startswith(f"[This request]({link}): Working")
    assert listener.answers(asked, dm) == [wording.STOPPED]
    assert listener.answers(stop, dm) == [f"Stopping [this request]({link})."]


def test_with_nothing_running_each_says_so(listener, dm):
    asked = [listener.say(each, channel=dm) for each in ("!stop", "!status", "!approve")]
    listener.tick()
    expected = [top_level.NOTHING_RUNNING, "Idle.", decide.NOTHING_TO_DECIDE]
    assert [listener.answers(ts, dm) for ts in asked] == [[each] for each in expected]


@pytest.mark.parametrize(("command", "count"), [("!approve", 1), ("!deny too risky", 0)])
def test_decision_finds_the_one_waiting_action(listener, slack, dm, send, runs, command, count):
    asked = send("work")
    decided = send(command)
    assert runs(asked) == count
    assert listener.answers(asked, dm)[1:] == ["Done."]
    [reply] = listener.answers(decided, dm)
    assert slack.permalink(dm, asked) in reply
    found = json.loads(listener.command("explain", "--json", slack.permalink(dm, decided)).stdout)
    assert [each["result"] for each in found["attempts"]] == ["obeyed"]


@pytest.mark.parametrize("is_one_decided_since", [False, True])
def test_approval_with_two_actions_waiting_decides_neither(
    listener, slack, dm, send, say_at, runs, is_one_decided_since
):
    first, second = send("work"), send("more work")
    typed_at = slack.now()  # The `!approve` is typed now, but no tick reads it yet.
    if is_one_decided_since:
        listener.reply(first, "!deny", channel=dm)
        listener.tick()
    approve = say_at("!approve", typed_at)
    for _ in range(2):
        listener.tick()
    assert (runs(first), runs(second)) == (0, 0)
    [reply] = listener.answers(approve, dm)
    assert reply.startswith(top_level.AMBIGUOUS)
    assert slack.permalink(dm, second) in reply


def test_approval_from_before_the_question_decides_nothing(listener, dm, send, say_at, runs):
    asked = send("work")
    approve = say_at("!approve", float(listener.record(asked, dm).approval.ts) - 0.01)
    for _ in range(2):
        listener.tick()
    assert runs(asked) == 0
    assert listener.answers(approve, dm) == [decide.NOTHING_TO_DECIDE]


def test_approval_covers_one_action_though_its_tick_fails_after_forwarding(
    listener, model, dm, send, runs, monkeypatch
):
    action = run("echo ran >> count", risk="HIGH")
    model.script = steps(action, action, "Done.")
    asked, forward = send("work"), Forwarder.forward

    def forward_and_fail(*arguments):
        forward(*arguments)
        raise LeaseLost("the tick froze")

    with monkeypatch.context() as patch:
        patch.setattr(Forwarder, "forward", forward_and_fail)
        approve = send("!approve")
    for _ in range(2):
        listener.tick()
    assert runs(asked) == 1
    assert listener.record(asked, dm).approval
    [reply] = listener.answers(approve, dm)
    assert reply.startswith("Passed your `!approve` on")


def test_restored_state_repeats_neither_the_action_nor_an_answer(listener, dm, send, runs):
    asked, copy = send("work"), listener.folder / "copy.db"

    def back_up(source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)

    back_up(listener.state_dir / "state.db", copy)
    approve = send("!approve")
    before = listener.answers(asked, dm), listener.answers(approve, dm)
    back_up(copy, listener.state_dir / "state.db")
    for _ in range(2):
        listener.tick()
    send("!approve")  # The restored record still has the action waiting.
    assert runs(asked) == 1
    assert (listener.answers(asked, dm), listener.answers(approve, dm)) == before
    assert listener.ledger.open_claims() == {}
