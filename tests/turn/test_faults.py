"""A fault in the middle of a turn loses nothing, and nothing is said that is not true."""

import threading

import pytest

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.errors import Unavailable
from slack_listener.notes.writer import NoteWriter
from slack_listener.simulator import Call, Reply, steps
from slack_listener.threads import wording
from slack_listener.tools.table import TOOLS
from tests.support.http import http_server
from tests.support.listener import run


@pytest.mark.parametrize("lands", [False, True], ids=["lost", "unanswered"])
@pytest.mark.parametrize("failing_save", range(4))
def test_failed_save_loses_no_reply_that_was_to_steer_the_turn(
    listener, slack, model, monkeypatch, failing_save, lands
):
    saves, thinking = [], threading.Event()

    def script(prompt):
        thinking.set()
        if "no, wait" in prompt.text:
            return "Changed course."
        return Reply(calls=[Call("think", thought=str(len(model.prompts)))], delay_seconds=0.3)

    def put(key, value, *also):
        is_counted = key.startswith("thread:") and is_armed
        saves.extend([key] * is_counted)
        fails = is_counted and len(saves) == failing_save + 1
        if lands or not fails:
            real_put(key, value, *also)
        if fails:
            raise Unavailable("The store did not answer.")

    model.script, is_armed = script, False
    ts = listener.ask()
    with listener.listening() as parts:
        real_put = parts.store.put
        monkeypatch.setattr(parts.store, "put", put)
        assert thinking.wait(30)
        listener.reply(ts, "no, wait")
        slack.wait_until(lambda: len(listener.ledger.claims(listener.record(ts).key)) == 2)
        is_armed = True
        slack.wait_until(lambda: not listener.ledger.open_claims(), 60)
    assert listener.answers(ts) == ["Changed course."]
    assert model.prompts[-1].text.count("no, wait") == 1
    assert listener.record(ts).outcomes[0].turn.crashes == 0


def test_stop_on_a_server_is_said_only_once_it_is_true(runner, listener, slack, model, tmp_path):
    is_cut = threading.Event()
    beats = tmp_path / "beats"
    model.script = steps(run(f"while true; do echo >> {beats}; sleep 0.1; done"), "Too late.")

    def forward(call):
        is_cancelling = "start_bash_command" in call.path or call.path.endswith("/interrupt")
        return (
            (503, b"down") if is_cut.is_set() and is_cancelling else call.forward(runner.agent_url)
        )

    with http_server(forward) as url:
        listener.env |= runner.as_backend | {"AGENT_SERVER_URLS": url}
        ts = listener.ask()
        with listener.listening():
            slack.wait_until(beats.exists, 60)
            is_cut.set()
            listener.reply(ts, "!stop")
            assert listener.wait_for_answers(ts) == [wording.STOP_DELAYED]
        size = beats.stat().st_size
        slack.wait_until(lambda: beats.stat().st_size > size)
        is_cut.clear()
        listener.tick()
        size = beats.stat().st_size
        listener.tick()
    assert listener.answers(ts) == [wording.STOP_DELAYED, wording.STOPPED]
    assert (beats.stat().st_size, listener.ledger.open_claims()) == (size, {})


def test_tool_that_crashes_tells_the_agent_at_once(listener, model, monkeypatch):
    monkeypatch.setitem(TOOLS, "slack", TOOLS["slack"]._replace(serve=lambda *_: 1 / 0))
    monkeypatch.setattr(listener, "expect_no_defect", lambda: None)
    model.script = steps(Call("slack", action="fetch_history"), lambda prompt: prompt.results[0])
    ts = listener.ask()
    listener.tick(SLACK_HISTORY_TOOL="true")
    assert "internal error" in listener.answers(ts)[0]
    assert "ZeroDivisionError" in listener.log


def test_lone_surrogate_from_a_person_or_the_model_is_answered(listener, model):
    model.script = steps(Call("slack", action="fetch_history"), "Half \ud83d of it.")
    ts = listener.ask("half \ud83d")
    listener.tick(SLACK_HISTORY_TOOL="true", SLACK_PROGRESS="cards")
    [answer] = listener.answers(ts)
    assert answer.endswith(" of it.")


def test_defect_in_starting_a_turn_ends_in_a_notice(listener, monkeypatch):
    monkeypatch.setattr(NoteWriter, "request", lambda *_: 1 / 0)
    monkeypatch.setattr(listener, "expect_no_defect", lambda: None)
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts) == [failures.NOTICES[Cause.CRASHED]]


def test_operator_is_told_of_a_failure_that_only_they_can_mend(listener, model):
    model.script = lambda _: Reply("Your credit balance is too low.", status=400)
    listener.ask()
    [problem] = listener.tick()
    assert failures.REMEDIES[Cause.MODEL_CREDIT] in problem
