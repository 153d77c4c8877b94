"""What a session reports on every back end: the tick's tools, MCP servers and exact answers."""

import json
import sys

import pytest

from slack_listener.agent.events import (
    Answered,
    Completed,
    McpFailed,
    Paused,
    Query,
    Started,
    Usage,
    Waiting,
)
from slack_listener.agent.interface import ToolSpec, Verdict
from slack_listener.agent.pending import OUTCOME_UNKNOWN, action_id
from slack_listener.simulator import Call, steps
from slack_listener.simulator.loopback import HttpResponse, LoopbackServer
from slack_listener.threads.wording import NO_REPLY
from tests.agent.test_backends import MCP_SERVER, WIKI_RESULTS, last_result
from tests.support.listener import run

pytestmark = pytest.mark.parametrize("agent", ["host", "runner"], indirect=True)

PROPERTIES = {"text": {"type": "string"}, "number": {"type": "integer"}}
NOTE = ToolSpec("note", "Keep a note.", {"type": "object", "properties": PROPERTIES}, False, True)
WEATHER = {"command": sys.executable, "args": ["-c", MCP_SERVER], "env": {"SKY": "raelc"}}
BROKEN = {"command": "sh", "args": ["-c", "echo no licence >&2; exit 1"]}


def note(prompt):
    return Call(prompt.tool("note"), text="milk", security_risk="LOW")


@pytest.mark.parametrize("policy", ["never", "risky"])
def test_tool_of_the_tick_is_served_once_and_its_result_reaches_the_model(agent, model, policy):
    model.script = steps(run("true"), note, last_result)
    running = agent.thread().start("hello", tools=(NOTE,), policy=policy)
    assert running.ending(lambda query: "It is note 7.").text.endswith("It is note 7.")
    assert running.seen(Query) == [Query("note", {"text": "milk"})]
    assert [each.call.tool for each in running.seen(Started)] == ["terminal", "note"]
    assert [each.failed for each in running.seen(Completed)] == [False, False]


def test_tool_of_the_tick_is_served_only_after_its_approval(agent, model):
    model.script = steps(note, last_result)
    thread = agent.thread()
    asking = thread.start("hello", tools=(NOTE,), policy="always")
    waiting = asking.ending(lambda query: pytest.fail("it was served"))
    assert isinstance(waiting, Waiting)
    assert [(each.tool, each.arguments) for each in waiting.calls] == [("note", {"text": "milk"})]
    approved = thread.start(
        tools=(NOTE,), policy="always", verdict=Verdict(action_id(waiting.calls))
    )
    assert approved.ending(lambda query: "Kept.").text.endswith("Kept.")


def test_call_whose_tick_died_is_not_served_again(agent, model):
    model.script = steps(note, last_result)
    thread = agent.thread()
    first = thread.start("hello", tools=(NOTE,))
    first.wait_for(Query)
    first.session.close()
    ending = thread.start(tools=(NOTE,)).ending(lambda query: pytest.fail("it was served again"))
    assert OUTCOME_UNKNOWN in ending.text


def test_tick_that_is_ending_still_passes_on_the_result_of_its_call(agent, model):
    model.script = steps(note, last_result)
    thread = agent.thread()
    first = thread.start("hello", tools=(NOTE,))
    first.wait_for(Query)
    first.session.hand_over()
    first.session.reply("Kept.")
    assert first.ending() == Paused()
    assert thread.start(tools=(NOTE,)).ending().text.endswith("Kept.")


def test_tool_may_change_its_schema_between_releases(agent, model):
    model.script = steps(note, last_result)
    later = {"type": "object", "properties": {**PROPERTIES, "colour": {"type": "string"}}}
    for spec in (NOTE, ToolSpec("note", "", later, False, True)):
        ending = agent.thread().start("hello", tools=(spec,)).ending(lambda query: "Kept.")
        assert ending.text.endswith("Kept.")


@pytest.mark.parametrize("reply", [NO_REPLY, Call("finish", message=NO_REPLY)])
def test_answer_that_is_only_a_sentinel_is_passed_on_unchanged(agent, model, reply):
    model.script = steps(reply)
    assert agent.thread().ask() == Answered(NO_REPLY)


def test_mcp_server_that_does_not_start_is_told_and_leaves_the_others_working(agent, model):
    def forecast(prompt):
        return Call(next(each for each in prompt.tools if each.endswith("forecast")))

    model.script = steps(forecast, last_result)
    running = agent.thread().start("hello", mcp_servers={"weather": WEATHER, "broken": BROKEN})
    assert running.ending().text.endswith("clear")
    assert running.seen(McpFailed) == [McpFailed("broken", "no licence")]
    assert 'broken failed to start: "no licence"' in model.prompts[0].system


def test_session_with_no_allowance_tries_its_mcp_servers_and_calls_no_model(agent, model):
    missing = {"command": "no-such-program"}
    running = agent.thread().start("hello", mcp_servers={"gone": missing}, allowance=Usage())
    assert running.ending() == Paused()
    [failure] = running.seen(McpFailed)
    assert (failure.server, model.prompts) == ("gone", [])
    assert "no-such-program" in failure.reason


def test_mcp_server_that_dies_in_a_turn_is_told_once(agent, model):
    dying = MCP_SERVER.replace(
        '    if "id" in',
        '    if message["method"] == "tools/call": sys.exit("no fuel")\n    if "id" in',
    )
    model.script = steps(Call("forecast"), Call("look"), "Done.")
    running = agent.thread().start(
        "hello", mcp_servers={"weather": WEATHER | {"args": ["-c", dying]}}
    )
    assert running.ending() == Answered("Done.")
    [failure] = running.seen(McpFailed)
    assert (failure.server, failure.had_started) == ("weather", True)
    assert "Connection closed" in model.prompts[-1].results[0]


@pytest.mark.parametrize("fault", ["wrong argument", "error status", "gone"])
def test_remote_mcp_server_has_failed_only_if_it_gives_no_answer(agent, model, fault):
    def wiki(request):
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return HttpResponse(202 if message else 405)
        answer = {"result": WIKI_RESULTS.get(message["method"], {})}
        if message["method"] == "tools/call":
            if fault == "error status":
                return HttpResponse(503)
            answer = {"error": {"code": -32602, "message": "Name a connection to look up."}}
        return HttpResponse.json({"jsonrpc": "2.0", "id": message["id"], **answer})

    def look_up(prompt):
        if fault == "gone":
            server.stop()
        return Call("look_up")

    server = LoopbackServer(wiki)
    server.start()
    if fault != "gone":
        agent.callback(server.stop)
    model.script = steps(look_up, last_result)
    running = agent.thread().start("hello", mcp_servers={"wiki": {"url": f"{server.origin}/mcp"}})
    told = running.ending().text
    failed = [each.server for each in running.seen(McpFailed)]
    assert failed == ([] if fault == "wrong argument" else ["wiki"]), told
