"""Claude, Bedrock and Vertex AI, each played by a server on loopback."""

import json
import threading
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from slack_listener.agent.answers import marked_as_cut
from slack_listener.agent.events import Answered, Cause, Waiting
from slack_listener.agent.interface import ToolSpec, Verdict
from slack_listener.agent.pending import action_id
from slack_listener.settings import load
from slack_listener.simulator import Call, Reply, steps
from slack_listener.simulator.claude import _STOP_REASONS, ScriptedClaude, message
from tests.support.agent_sessions import Agent
from tests.support.http import http_server
from tests.support.listener import run
from tests.support.services import wait_until

HISTORY = ToolSpec("slack", "Read Slack.", {"type": "object"}, True, keeps_results=False)
SHOW_ENVIRONMENTS = "env; cat /proc/[0-9]*/environ; echo looked"


@pytest.fixture
def claude(agent):
    with ScriptedClaude(steps("The answer.")) as scripted:
        agent.llm |= scripted.env
        yield scripted


def test_thinking_is_sent_back_while_nothing_before_it_changes(agent, claude):
    claude.script = steps(run("true"), run("true", "HIGH"), "Done.")
    thread = agent.thread()
    waiting = thread.ask(policy="risky")
    assert isinstance(waiting, Waiting)
    assert thread.start(verdict=Verdict(action_id(waiting.calls))).ending() == Answered("Done.")
    claude.script = steps("Again.")
    assert thread.ask() == Answered("Again.")
    assert (claude.thinking_accepted, claude.refused) == ([0, 1, 2, 3], [])


def test_reply_that_filled_the_window_is_marked_as_cut(agent, claude, monkeypatch):
    monkeypatch.setitem(_STOP_REASONS, "length", "model_context_window_exceeded")
    claude.script = steps(Reply("All except", finish_reason="length"))
    assert agent.thread().ask() == Answered(marked_as_cut("All except"))


def test_long_conversation_survives_its_summary(agent, claude):
    def script(prompt):
        if not prompt.tools:
            return "The story so far."
        thought = Call("think", thought=f"idea {len(claude.prompts)}")
        return "Done." if prompt.step > 2 else thought

    claude.script = script
    thread = agent.thread()
    assert [thread.ask(f"question {n}") for n in range(13)] == [Answered("Done.")] * 13
    assert "The story so far." in claude.prompts[-1].text
    assert len(claude.refused) == 1
    assert claude.thinking_accepted[-1] > 0


def test_conversation_survives_blanked_results_and_new_tools_and_instructions(agent, claude):
    claude.script = steps(Call("slack"), "Read.")
    thread = agent.thread()
    assert thread.start("read", tools=(HISTORY,)).ending(lambda _: "words") == Answered("Read.")
    claude.script = steps("Still here.")
    for changes in ({"tools": (HISTORY,)}, {}, {"instructions": "Be brief."}):
        assert thread.ask(**changes) == Answered("Still here.")
    assert len(claude.refused) == 3


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Your credit balance is too low.", status=400), Cause.MODEL_CREDIT),
        (Reply("Overloaded", status=529), Cause.MODEL_UNAVAILABLE),
        (Reply("model: claude-sonnet-5-5", status=404), Cause.MODEL_UNKNOWN),
        (Reply("prompt is too long: 9 tokens > 8 maximum", status=400), Cause.MODEL_WINDOW),
        (Reply(finish_reason="content_filter"), Cause.MODEL_DECLINED),
    ],
)
def test_claudes_failures_have_their_causes(agent, claude, reply, cause):
    claude.script = steps(reply)
    assert agent.thread().ask().cause is cause


def test_bedrock_is_signed_in_to_with_credentials_that_no_command_sees(agent):
    calls = []

    def bedrock(call):
        calls.append(call)
        use = {"toolUseId": "t1", "name": "terminal", "input": {"command": SHOW_ENVIRONMENTS}}
        content = {"toolUse": use} if len(calls) == 1 else {"text": "Done."}
        return 200, {
            "output": {"message": {"role": "assistant", "content": [content]}},
            "stopReason": "tool_use" if len(calls) == 1 else "end_turn",
            "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        }

    with http_server(bedrock) as url:
        variables = {
            "LLM_MODEL": "bedrock/us.anthropic.claude-sonnet-5-5",
            "LLM_AWS_BEDROCK_RUNTIME_ENDPOINT": url,
            "AWS_ACCESS_KEY_ID": "test-key-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret-key",
            "AWS_REGION": "eu-west-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": url,
        }
        agent.llm = load(variables).llm | {"LLM_NUM_RETRIES": "0"}
        assert agent.thread().ask() == Answered("Done.")
    assert "Credential=test-key-id/" in calls[0].headers["Authorization"]
    assert "/eu-west-1/bedrock/" in calls[0].headers["Authorization"]
    assert b"PATH=" in calls[1].body
    assert b"test-secret-key" not in calls[1].body


def test_vertex_is_signed_in_to_with_a_key_file_that_no_command_sees(agent, tmp_path):
    calls, key_file = [], tmp_path / "service-account.json"

    def google(call):
        if call.path == "/token":
            return 200, {"access_token": "granted", "expires_in": 3600}
        calls.append(call)
        look = Reply(calls=[run(f"cat {key_file}; {SHOW_ENVIRONMENTS}")])
        return 200, message(look if len(calls) == 1 else Reply("Done."))

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with http_server(google) as url:
        account = {"type": "service_account", "project_id": "team", "private_key": key.decode()}
        account |= {"client_email": "agent@example.com", "token_uri": f"{url}/token"}
        key_file.write_text(json.dumps(account))
        variables = {
            "LLM_MODEL": "vertex_ai/claude-sonnet-5-5",
            "LLM_BASE_URL": url,
            "GOOGLE_APPLICATION_CREDENTIALS": str(key_file),
            "VERTEXAI_PROJECT": "team",
            "VERTEXAI_LOCATION": "europe-west1",
        }
        agent.llm = load(variables).llm | {"LLM_NUM_RETRIES": "0"}
        assert agent.thread().ask() == Answered("Done.")
    assert calls[0].headers["Authorization"] == "Bearer granted"
    assert b"PATH=" in calls[1].body
    assert b"PRIVATE KEY" not in calls[1].body
    assert b"GOOGLE_APPLICATION_CREDENTIALS" not in calls[1].body


def test_conversations_share_a_connection_to_the_model(agent, model):
    peers, respond = set(), model._server.respond

    def noting_the_connection(request):
        peers.add(threading.current_thread())  # The server has a thread for each.
        return respond(request)

    model._server.respond = noting_the_connection
    model.script = steps(run("true"), "Done.")
    assert [agent.thread().ask() for _ in range(3)] == [Answered("Done.")] * 3
    assert len(peers) == 1


def test_model_is_reached_through_the_machines_proxy(tmp_path, model, monkeypatch):
    origin, asked = model.url.removesuffix("/v1"), []

    def proxy(call):
        asked.append(call.path)
        return replace(call, path=call.path.removeprefix(origin)).forward(origin)

    with http_server(proxy) as url, Agent(tmp_path, model.env) as agent:
        with monkeypatch.context() as changed:
            for name in ("http_proxy", "no_proxy", "NO_PROXY"):
                changed.delenv(name, raising=False)
            changed.setenv("HTTP_PROXY", url)
            wait_until(agent.backend.is_ready, "the agent process", 120)
        assert agent.thread().ask() == Answered("The answer.")
    assert asked == [f"{model.url}/chat/completions"]


def test_responses_api_has_its_cuts_and_refusals_read_too(agent):
    def response(part, **ending):
        item = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        usage = {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
        body = {"id": "r", "object": "response", "created_at": 1, "model": "gpt-5.6"}
        return body | {"output": [item | {"content": [part]}], "usage": usage, **ending}

    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    replies = [
        response({"type": "output_text", "text": "All except", "annotations": []}, **cut),
        response(
            {"type": "output_text", "text": "except db-7.", "annotations": []}, status="completed"
        ),
        response({"type": "refusal", "refusal": "I cannot."}, status="completed"),
    ]
    with http_server(lambda call: (200, replies.pop(0))) as url:
        agent.llm |= {"LLM_MODEL": "openai/gpt-5.6", "LLM_BASE_URL": url}
        assert agent.thread().ask() == Answered("All except db-7.")
        assert agent.thread().ask().cause is Cause.MODEL_DECLINED
