"""The scripted demo runs in test_wheel.py."""

import io

import pytest
from rich.console import Console

from slack_listener.cli.demo import plays
from slack_listener.cli.demo.throwaway import throwaway_listener
from slack_listener.cli.demo.transcript import Transcript
from slack_listener.errors import SetupError
from slack_listener.simulator import Reply, steps
from tests.support.listener import run


def test_own_model_is_denied_with_nobody_there_and_no_answer_exits_1(listener, slack, model):
    model.script = steps(run("echo [red]risky", risk="HIGH"), Reply("no", status=401))
    (listener.folder / ".env").write_text("SLACK_REPLY_MODE=none\nAGENT_APPROVAL=never\n")
    ran = listener.command("demo", "is 1 < 2?")

    assert "is 1 < 2?" in model.prompts[0].last_user
    assert "Simulated: Slack.\n" in ran.stdout
    assert "echo [red]risky" in ran.stdout
    assert "A person denied it" in model.prompts[1].text
    assert ran.returncode == 1
    assert "No answer came (model_auth)" in ran.stderr
    assert slack.calls == []
    assert not listener.state_dir.exists()


@pytest.mark.parametrize(("typed", "reply"), [("y", "!approve"), ("", "!deny"), ("yet", "!deny")])
def test_only_a_yes_approves(monkeypatch, typed, reply):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{typed}\n"))
    assert plays.ask_person(Console(file=io.StringIO())) == reply


def test_own_request_needs_a_model(cli):
    ran = cli("demo", "hello", LLM_MODEL="")
    assert ran.code == 1
    assert "set LLM_MODEL" in ran.errors


def test_tick_that_fails_ends_the_demo_with_its_complaint():
    with throwaway_listener({}) as demo, pytest.raises(SetupError, match="LLM_MODEL: not set"):
        demo.await_answer(demo.say("hello"), lambda thread: None, str, 30)


def test_card_is_redrawn_in_place_on_a_terminal(slack):
    console = Console(file=io.StringIO(), force_terminal=True, _environ={"TERM": "xterm"})
    transcript = Transcript(console, slack.users)
    for status, state in (("in_progress", "in_progress"), ("complete", "completed")):
        plan = {"title": "Working", "tasks": [{"title": "Run \x1b[2J", "status": status}]}
        card = {"ts": "1", "user": slack.bot_user_id, "text": "", "blocks": [plan]}
        transcript.show([card | {"streaming_state": state}])
    earlier, _, last = console.file.getvalue().rpartition("\x1b[2K")
    assert "…" in earlier
    assert "✓" in last
    assert "…" not in last
    assert r"Run \x1b[2J" in last
