import requests

from slack_listener.simulator import steps
from slack_listener.simulator.claude import API_KEY, ScriptedClaude


def test_thinking_block_is_refused_once_anything_before_it_has_changed():
    def send(*messages, **changes):
        body = {"model": "claude", "system": "Be kind.", "messages": messages, **changes}
        return requests.post(claude.url, json=body, headers={"x-api-key": API_KEY}, timeout=30)

    first, second = ({"role": "user", "content": text} for text in ("one", "two"))
    with ScriptedClaude(steps("Yes.")) as claude:
        reply = {"role": "assistant", "content": send(first).json()["content"]}
        assert send(first, reply, second).status_code == 200
        assert send(second, reply, second).status_code == 400
        assert send(first, reply, second, system="Be brief.").status_code == 400
        assert send(first, reply, second, tools=[{"name": "new"}]).status_code == 400
        assert send(second, reply | {"content": reply["content"][1:]}, second).status_code == 200
    assert all("bound to a different conversation" in each for each in claude.refused)
