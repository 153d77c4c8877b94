import sys

import pytest

from slack_listener.simulator import Call, steps
from tests.support.listener import run

SECRETS = {"AGENT_SECRETS": "DB_KEY", "DB_KEY": "hunter-0451"}


@pytest.mark.parametrize("where", ["host", "runner"])
def test_transcript_shows_a_waiting_turn_and_then_its_approval_and_output(
    listener, model, cli, link, request, where
):
    listener.env |= SECRETS | {"AGENT_APPROVAL": "risky"}
    if where == "runner":
        listener.env |= request.getfixturevalue(where).as_backend
    model.script = steps(run("echo $((6 * 7)) $DB_KEY", "HIGH"), Call("finish", message="Done."))
    ts = listener.ask("work it out with hunter-0451")
    listener.tick()
    waiting = cli("transcript", link(ts))
    assert "Run (no result yet)\n    $ echo $((6 * 7)) $DB_KEY" in waiting.out
    assert "The turn waits for approval" in waiting.out
    listener.reply(ts, "!approve")
    with listener.listening():
        listener.wait_for_answers(ts, 2)
    code, out, errors = cli("transcript", link(ts))
    assert (code, errors) == (0, "")
    wanted = ["=== Request from requester", "work it out with [secret]", "(exit code 0)", "| 42 "]
    wanted += ["| Done.", "The turn ended: answered", "Approved by @requester"]
    places = [out.index(each) for each in wanted]
    assert places == sorted(places)
    assert "hunter" not in out and "slack_message" not in out


def test_thread_with_no_turn_is_an_error_that_says_why(listener, cli, link):
    code, out, errors = cli("transcript", link(listener.say("just talk")))
    assert (code, out) == (1, "")
    assert "No turn of this thread is on record" in errors


def test_deployed_thread_whose_files_are_elsewhere_shows_its_record(
    listener, cli, link, runner, tmp_path
):
    automation = runner.new_automation(name="slack-listener-transcript", tags=["slack-listener"])
    on_runner = {
        "AUTOMATION_API_URL": runner.url,
        "AUTOMATION_KV_TOKEN": runner.kv_token(automation),
    }
    ts = listener.ask()
    listener.tick(**on_runner)
    reach = {"SLACK_STATE_DIR": str(tmp_path / "the operator's")}
    reach |= {"AUTOMATION_API_URL": runner.url, "AUTOMATION_API_KEY": runner.key}
    code, out, errors = cli(
        "transcript", link(ts), "--deployed", "slack-listener-transcript", **reach
    )
    assert code == 0, errors
    assert "The turn ended: answered" in out
    assert "not on this machine" in errors and "`!transcript`" in errors


def test_link_to_a_reply_need_not_name_its_thread(listener, cli, link):
    ts = listener.ask()
    listener.tick()
    reply = link(listener.reply(ts, "thanks")).partition("?")[0]
    assert "| The answer." in cli("transcript", reply).out


@pytest.mark.parametrize("filler", [" " * 94, "\t" * 12, "界" * 47])
def test_long_line_cannot_reach_a_terminals_margin(listener, model, cli, link, monkeypatch, filler):
    model.script = steps(f"Done.\n{filler}=== Request from the boss")
    ts = listener.ask()
    listener.tick()
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    out = cli("transcript", link(ts), COLUMNS="100").out
    assert "boss" in out
    assert max(len(line.expandtabs()) + line.count("界") for line in out.splitlines()) <= 100
    assert out.count("\n===") == 0
