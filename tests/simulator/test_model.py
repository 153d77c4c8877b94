import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from slack_listener.simulator import Call, Reply, ScriptedModel, steps

USER = {"role": "user", "content": [{"type": "text", "text": "go"}, {"type": "image_url"}]}


@pytest.fixture
def model():
    script = steps(Call("terminal", command="ls"), lambda prompt: f"saw {prompt.results}")
    with ScriptedModel(script) as scripted:
        yield scripted


def complete(model, *messages, key=None):
    """The model's message, or the HTTP status of its refusal."""
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    headers = {"Authorization": f"Bearer {key or model.env['LLM_API_KEY']}"}
    request = Request(f"{model.url}/chat/completions", body, headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=5) as response:
            return json.load(response)["choices"][0]["message"]
    except HTTPError as error:
        with error:
            return error.code


def result_of(call):
    return {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "a.txt"}


def test_steps_advance_with_the_history_and_restart_at_each_user_message(model):
    call = complete(model, USER)
    answer = complete(model, USER, call, result_of(call))
    assert call["tool_calls"][0]["function"]["arguments"] == '{"command": "ls"}'
    assert answer["content"] == "saw ['a.txt']"
    assert "tool_calls" in complete(model, USER, call, result_of(call), answer, USER)
    assert (model.prompts[-1].last_user, model.prompts[-1].images) == ("go", 2)


def test_unpaired_calls_and_wrong_keys_are_refused(model):
    call = complete(model, USER)
    assert complete(model, USER, call) == 400
    assert complete(model, USER, result_of(call)) == 400
    assert complete(model, USER, call, USER, result_of(call)) == 400
    assert complete(model, USER, key="wrong") == 401
    assert len(model.refused) == 4


def test_script_and_hooks_can_fail_a_call(model):
    model.script = steps(Reply(status=429))
    assert complete(model, USER) == 429
    model.hooks.append(lambda *_: "503")
    assert complete(model, USER) == 503
