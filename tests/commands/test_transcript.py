import json

import pytest

from slack_listener.commands import transcript
from slack_listener.simulator import Call, steps
from slack_listener.transcript.audience import NOT_IN_THREAD
from tests.agent.test_sessions_everywhere import MCP_SERVER, WEATHER
from tests.support.listener import run


@pytest.mark.parametrize("where", ["host", "runner"])
def test_transcript_is_posted_while_a_turn_runs_without_what_was_deleted(
    listener, model, slack, request, where
):
    listener.env |= {"AGENT_SECRETS": "DB_KEY", "DB_KEY": "hunter-0451"}
    if where == "runner":
        listener.env |= request.getfixturevalue(where).as_backend
    ts = listener.ask("hello")
    listener.tick()
    regretted = listener.reply(ts, f"{listener.mention} my password is swordfish")
    with listener.listening():
        listener.wait_for_answers(ts, 2)
        slack.delete(listener.channel, regretted)
        model.script = steps(run("echo $((6 * 7)) hunter-0451"), run("sleep 100"))
        listener.reply(ts, "work it out")
        slack.wait_until(lambda: model.prompts[-1].step == 1, 60)
        listener.reply(ts, "!transcript")
        [upload] = slack.wait_until(lambda: slack.uploads, 60)
        listener.reply(ts, "!stop")
        assert listener.wait_for_answers(ts, 4)[2] == transcript.HERE
    text = upload.content.decode()
    assert (upload.thread_ts, upload.name) == (ts, transcript.FILE_NAME)
    for shown in ("from requester", "| work it out", "$ echo $((6 * 7)) ", "| 42 ", NOT_IN_THREAD):
        assert shown in text
    assert "The turn is under way" in text
    assert "swordfish" not in text and "hunter" not in text


def test_transcript_says_when_there_is_none(listener, slack, model):
    parent = listener.say("just talk")
    listener.ask("!transcript", thread_ts=parent)
    listener.tick()
    assert listener.answers(parent) == [transcript.NOT_BEGUN]
    assert not slack.uploads


def test_what_a_failed_mcp_server_printed_is_not_posted(listener, model, slack):
    last_words = 'if message["method"] == "tools/call": sys.exit("no " + "db.internal")'
    dying = MCP_SERVER.replace('    if "id" in', f'    {last_words}\n    if "id" in')
    servers = {"weather": WEATHER | {"args": ["-c", dying]}}
    listener.env |= {"AGENT_MCP_SERVERS": json.dumps(servers), "AGENT_APPROVAL": "never"}
    model.script = steps(Call("forecast"), "Done.")
    ts = listener.ask()
    listener.tick()
    assert "no db.internal" in model.prompts[-1].results[0]
    listener.reply(ts, "!transcript")
    listener.tick()
    [upload] = slack.uploads
    assert b"Call forecast (failed)" in upload.content
    assert b"db.internal" not in upload.content
