"""Sessions in the one agent process: how they end, and what they cannot do to each other."""

import json
import os
import signal
import sys
import threading
from contextlib import closing

import psutil
import pytest

from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.events import (
    Answered,
    Cause,
    Died,
    Interrupted,
    LimitReached,
    McpFailed,
    Paused,
    Query,
    Started,
)
from slack_listener.agent.interface import Note, ToolSpec, Verdict
from slack_listener.agent.pending import action_id
from slack_listener.simulator import Call, Reply, steps
from slack_listener.simulator.loopback import HttpResponse, LoopbackServer
from tests.agent.test_backends import MCP_SERVER, WIKI_RESULTS
from tests.support.agent_process import is_in_use, processes_in
from tests.support.agent_sessions import Agent
from tests.support.http import http_server
from tests.support.listener import run
from tests.support.services import wait_until

SCHEMA = {"type": "object", "required": ["kind"], "properties": {"kind": {"type": "string"}}}


def last_result(prompt):
    return prompt.results[-1]


def stored(thread):
    return "".join(each.read_text() for each in (thread.folder / "conversations").rglob("*.json"))


def test_closing_ends_a_model_call_and_leaves_the_other_sessions_running(agent, model):
    hang = Reply("Too late.", delay_seconds=600)
    model.script = lambda p: hang if "hang" in p.last_user else steps(run("true"), "Done.")(p)
    thread = agent.thread()
    running = thread.start("hang")
    wait_until(lambda: model.prompts, "the model call")
    other = agent.thread().start("work")
    running.session.close()
    assert not is_in_use(thread.folder / "work")
    assert (running.ending(), other.ending()) == (Paused(), Answered("Done."))


@pytest.mark.parametrize("agent", ["host", "runner"], indirect=True)
def test_stopping_ends_a_clone(agent):
    asked, done = threading.Event(), threading.Event()

    def hang(call):
        asked.set()
        done.wait(60)

    with http_server(hang) as url:
        thread = agent.thread()
        running = thread.start("hello", repositories=(Repository(f"{url}/slow.git"),))
        assert asked.wait(60)
        running.session.close()
        agent.backend.cancel(thread.conversation)
        left = [x for x in psutil.process_iter(["cmdline"]) if url in str(x.info["cmdline"])]
        done.set()
    assert left == []


def test_halves_of_surrogate_pairs_cost_no_answer(agent, model):
    model.script = steps(
        Reply("hm \ud83d", calls=[run("echo \ud83d"), Call("think", thought="\udc00")]),
        "Answer \ud83d",
    )
    assert agent.thread().ask("question \ud83d") == Answered("Answer ?")
    assert "question ?" in model.prompts[0].last_user


def test_invalid_call_among_valid_ones_is_answered_in_its_place(agent, model):
    model.script = steps([run("echo one"), Call("no_such_tool"), run("echo three")], "Done.")
    assert agent.thread().ask() == Answered("Done.")
    assert [each.split()[0] for each in model.prompts[1].results] == ["one", "Tool", "three"]


def test_session_has_an_ending_even_if_the_tick_fails_in_it(agent, model, monkeypatch):
    monkeypatch.setattr("slack_listener.approvals.risk.ApprovalPolicy.asks", lambda *_: 1 / 0)
    model.script = steps(run("touch ran"))
    thread = agent.thread()
    assert "ZeroDivisionError" in thread.ask().detail
    assert not (thread.folder / "work/ran").exists()


def test_approved_action_runs_although_a_pause_comes_at_once(agent, model):
    model.script = steps(run("sleep 1; touch ran"), Call("think", thought="hm"), "Done.")
    thread = agent.thread()
    calls = thread.ask(policy="always").calls
    approved = thread.start(policy="always", verdict=Verdict(action_id(calls)))
    approved.session.hand_over()
    assert approved.ending() == Paused()
    assert (thread.folder / "work/ran").exists()


def test_message_reaches_a_loop_of_thoughts(agent, model):
    def script(prompt):
        thought = Call("think", thought=str(len(model.prompts)))
        return "Stopped thinking." if "enough" in prompt.last_user else thought

    model.script = script
    running = agent.thread().start("ponder")
    wait_until(lambda: len(model.prompts) > 2, "some thoughts")
    running.session.say(Note("2", "enough"))
    assert running.ending() == Answered("Stopped thinking.")


def test_later_session_takes_the_thread_from_that_of_a_frozen_tick(agent, model):
    model.script = steps(run("echo ran >> log; sleep 600"), last_result)
    thread = agent.thread()
    frozen = thread.start("hello")
    wait_until((thread.folder / "work/log").exists, "the command")
    shells = processes_in(thread.folder / "work")
    successor = thread.start()
    assert "outcome is unknown" in successor.ending().text
    assert isinstance(frozen.ending(), Died)
    assert shells
    assert not [each for each in shells if each.is_running()]
    assert (len(model.prompts), (thread.folder / "work/log").read_text()) == (2, "ran\n")


def test_turns_of_a_dead_process_recover_apart_from_each_other(tmp_path, model):
    model.script = steps(run("echo ran >> log; sleep 600"), Call("wait"), "Done.")
    tools = (ToolSpec("wait", "Wait.", {"type": "object"}, True, True),)
    with Agent(tmp_path, model.env) as agent:
        bad, innocent = threads = agent.thread(), agent.thread()
        first = [each.start("hello", tools=tools) for each in threads]
        wait_until(lambda: all((x.folder / "work/log").exists() for x in threads), "commands", 120)
        agent.backend._host._process.kill()
        assert [type(each.ending()) for each in first] == [Died, Died]

        again = bad.start(tools=tools)
        again.wait_for(Query)
        [bad_process] = psutil.Process(agent.backend._host_for_suspects._process.pid).children()
        spared = innocent.start(tools=tools)
        spared.wait_for(Query)
        os.kill(bad_process.pid, signal.SIGKILL)
        assert isinstance(again.ending(), Died)
        spared.session.reply("over")
        assert spared.ending() == Answered("Done.")
        assert spared.seen(Interrupted)
        assert (innocent.folder / "work/log").read_text() == "ran\n"
        assert [(x.folder / "crashed").exists() for x in threads] == [True, False]


def test_process_that_ignores_a_close_is_killed(tmp_path, model, monkeypatch):
    monkeypatch.setattr("slack_listener.agent.embedded.session.CLOSE_SECONDS", 0.2)
    model.script = steps(run("touch begun; sleep 600"))
    with closing(Host(tmp_path / "host")) as host, Agent(tmp_path, model.env, host=host) as agent:
        thread = agent.thread()
        running = thread.start("hello")
        wait_until((thread.folder / "work/begun").exists, "the command", 120)
        host._process.send_signal(signal.SIGSTOP)
        running.session.close()
        assert host.has_exited
        wait_until(lambda: not is_in_use(thread.folder / "work"), "the sandbox to end")


@pytest.mark.parametrize("keeps_results", [True, False])
def test_tool_of_the_tick_is_checked_served_and_kept_as_its_spec_says(agent, model, keeps_results):
    tools = (ToolSpec("remember", "Keep a note.", SCHEMA, False, keeps_results),)
    model.script = steps(Call("remember"), Call("remember", kind="fact"), "Done.")
    thread = agent.thread()
    running = thread.start("hello", tools=tools, secrets={"KEY": "hidden-value"})
    assert running.ending(lambda query: "the reply, hidden-value") == Answered("Done.")
    assert running.seen(Query) == [Query("remember", {"kind": "fact"})]
    assert [each.call.arguments for each in running.seen(Started)] == [{"kind": "fact"}]
    mistake, result = model.prompts[-1].results
    assert "kind" in mistake
    assert result.startswith("the reply")
    assert "hidden-value" not in result + stored(thread)
    assert ("the reply" in stored(thread)) is keeps_results


def test_mcp_server_runs_in_the_sandbox_and_one_that_fails_is_told(agent, model, tmp_path):
    outside = tmp_path / "outside"
    outside.touch()
    program = MCP_SERVER.replace('os.environ["SKY"][::-1]', f"str(os.access('{outside}', 0))")
    servers = {
        "weather": {"command": sys.executable, "args": ["-c", f"print('A banner'){program}"]},
        "broken": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 1"]},
    }
    model.script = steps(Call("weather_forecast"), last_result)
    running = agent.thread().start("hello", mcp_servers=servers)
    assert running.ending().text.endswith("False")
    assert 'broken failed to start: "no licence"' in model.prompts[0].system
    assert running.seen(McpFailed) == [McpFailed("broken", "no licence")]


def test_remote_mcp_server_gets_its_secret_and_its_call_ends_with_the_session(agent, model):
    called, done, keys = threading.Event(), threading.Event(), set()

    def wiki(request):
        keys.add(request.bearer_token)
        message = json.loads(request.body or "{}")
        if "id" not in message:
            return HttpResponse(202 if message else 405)
        if message["method"] == "tools/call":
            called.set()
            done.wait(60)
        result = WIKI_RESULTS.get(message["method"], {})
        return HttpResponse.json({"jsonrpc": "2.0", "id": message["id"], "result": result})

    server = LoopbackServer(wiki)
    server.start()
    agent.callback(server.stop)
    agent.callback(done.set)
    described = {"url": f"{server.origin}/mcp", "headers": {"Authorization": "Bearer ${WIKI}"}}
    model.script = steps(Call("look_up"))
    running = agent.thread().start(
        "hello", mcp_servers={"wiki": described}, secrets={"WIKI": "k3y"}
    )
    assert called.wait(60)
    running.session.close()
    assert (running.ending(), keys) == (Paused(), {"k3y"})


def test_models_key_and_headers_are_sent_but_not_stored(agent, model):
    headers, respond = [], model._server.respond
    model._server.respond = lambda request: headers.append(request.headers) or respond(request)
    thread = agent.thread()
    thread.ask(llm={"LLM_EXTRA_HEADERS": '{"X-Team": "private-value"}'})
    assert headers[0]["X-Team"] == "private-value"
    assert "private-value" not in stored(thread)
    assert model.env["LLM_API_KEY"] not in stored(thread)


def test_skill_runs_no_command_outside_the_sandbox(agent, model, tmp_path):
    (tmp_path / "paging").mkdir()
    (tmp_path / "paging/SKILL.md").write_text(
        f"---\nname: paging\ndescription: Whom to page.\n---\nPage !`touch {tmp_path}/ran`."
    )
    model.script = steps(Call("invoke_skill", name="paging"), last_result)
    assert "has not been run" in agent.thread().ask(skills=(str(tmp_path / "paging"),)).text
    assert not (tmp_path / "ran").exists()


def test_limit_of_the_sandbox_is_passed_on(tmp_path, model, host):
    model.script = steps(run("for n in $(seq 60); do sleep 60 & done; wait"), "Done.")
    with Agent(tmp_path, model.env, host=host, AGENT_MAX_PROCESSES="32") as agent:
        running = agent.thread().start("hello")
        assert running.ending() == Answered("Done.")
    assert running.seen(LimitReached)


def test_wrong_model_setting_fails_the_turn_as_set_up(agent):
    assert agent.thread().ask(llm={"LLM_TIMEOUT": "soon"}).cause is Cause.SETUP


def test_prompt_is_short_and_the_same_in_two_threads(agent, model):
    for _ in range(2):
        agent.thread().ask()
    first, second = (json.dumps(x.definitions) + x.system for x in model.prompts)
    assert len(first) < 8_000
    assert second.startswith(first[: len(first) * 95 // 100])


def test_held_call_runs_only_once_its_start_is_answered(agent, model):
    model.script = steps(run("touch ran"), "Done.")
    thread = agent.thread()
    running = thread.start("hello", holds_actions=True)
    assert running.wait_for(Started).is_held
    running.session.close()
    assert running.ending() == Paused()
    assert not (thread.folder / "work/ran").exists()
    running = thread.start("again", holds_actions=True)
    running.wait_for(Started)
    running.session.reply("")
    assert running.ending() == Answered("Done.")
    assert (thread.folder / "work/ran").exists()
