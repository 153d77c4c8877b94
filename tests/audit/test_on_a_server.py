"""An agent-server works while no tick watches. That work must still be recorded and charged."""

import threading

import pytest

from slack_listener.simulator import steps
from slack_listener.times import DAY_SECONDS
from tests.agent.test_server import type_on_the_web, wait_for_finish
from tests.audit.test_turns import of_kind
from tests.support.listener import run

pytestmark = pytest.mark.xdist_group("runner")


@pytest.fixture(autouse=True)
def on_server(listener, runner):
    listener.env |= runner.as_backend


def spent_by(listener, user):
    return sum(each.users[user].tokens for each in listener.ledger.usage.since(0).values())


def ask_and_end_the_tick(listener, first_command, *rest):
    """The model's first reply comes only once no tick is left."""
    is_unwatched = threading.Event()
    listener.model.script = steps(lambda _: is_unwatched.wait(60) and run(first_command), *rest)
    ts = listener.ask()
    with listener.listening():
        listener.slack.wait_until(lambda: listener.model.prompts, 60)
    is_unwatched.set()
    return ts


def test_work_between_ticks_is_recorded_by_the_next(listener, runner):
    ts = ask_and_end_the_tick(listener, "echo a", run("echo b"), "Done.")
    wait_for_finish(runner, listener, ts)
    listener.tick()
    assert of_kind(listener, "action") == ["terminal: echo a", "terminal: echo b"]
    assert spent_by(listener, listener.requester) == 360


def test_work_between_ticks_is_recorded_though_the_next_stops_it(listener, slack, tmp_path):
    last = f"touch {tmp_path}/ran; sleep 60"
    ts = ask_and_end_the_tick(listener, "echo a", run(last), "Too late.")
    slack.wait_until((tmp_path / "ran").exists, 60)
    listener.reply(ts, "!stop", user=slack.add_user("other"))
    listener.tick()
    assert of_kind(listener, "action") == ["terminal: echo a", f"terminal: {last}"]
    assert spent_by(listener, listener.requester) == 240


def test_action_that_the_web_interface_lets_through_is_recorded(listener, model, runner):
    listener.env["AGENT_APPROVAL"] = "risky"
    model.script = lambda prompt: "Done." if len(model.prompts) > 1 else run("echo a", "HIGH")
    ts = listener.ask()
    listener.tick()
    type_on_the_web(runner, listener, ts, "go on")
    listener.slack.wait_until(lambda: model.refused or len(model.prompts) > 1, 60)
    listener.reply(ts, "!stop")
    listener.tick()
    assert of_kind(listener, "action") == ["terminal: echo a"]
    model.refused.clear()  # The server puts that message between the call and its result.


def test_action_that_is_stopped_while_it_waits_for_approval_is_not_recorded(listener, model):
    listener.env["AGENT_APPROVAL"] = "risky"
    model.script = steps(run("echo a"), run("echo b", "HIGH"))
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!stop")
    listener.tick()
    assert of_kind(listener, "action") == ["terminal: echo a"]
    assert spent_by(listener, listener.requester) == 240


def test_actions_before_an_approval_are_not_recorded_again_on_its_day(listener, model, slack):
    listener.env |= {"AGENT_APPROVAL": "risky", "AGENT_APPROVAL_HOURS": "48"}
    model.script = steps(run("echo a"), run("echo b", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick()
    slack.clock_offset_seconds = DAY_SECONDS
    since = slack.now()
    listener.reply(ts, "!approve")
    listener.tick()
    recent = listener.ledger.audit.read(since)
    assert [each.detail for each in recent if each.kind == "action"] == ["terminal: echo b"]
