"""An Anthropic-style Messages endpoint that answers from a script, and checks thinking blocks.

Every reply begins with a thinking block. As with newer Claude models, its signature binds it to
all that came before: the system prompt, the tools and the earlier messages.
"""

import hashlib
import json
from typing import Any, Self
from uuid import uuid4

from .loopback import HttpRequest, HttpResponse, Json, LoopbackServer
from .script import Prompt, Reply, Script, as_reply

MODEL = "anthropic/claude-sonnet-5-5"
API_KEY = "sk-ant-simulated-key-0123456789"
THINKING = "Private reasoning."

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


class ScriptedClaude:
    """Serves `script` while used as a context manager. The script sees OpenAI-style messages."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.prompts: list[Prompt] = []
        self.refused: list[str] = []
        self.thinking_accepted: list[int] = []  # For each prompt, how many blocks came back.
        self._server = LoopbackServer(self._respond)
        self.url = self._server.origin
        self.env = {"LLM_MODEL": MODEL, "LLM_API_KEY": API_KEY, "LLM_BASE_URL": self.url}

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def _respond(self, request: HttpRequest) -> HttpResponse:
        if request.headers.get("x-api-key") != API_KEY:
            return _error(401, "invalid x-api-key")
        body = json.loads(request.body)
        blocks = _thinking_blocks(body)
        for position, block in blocks:
            if block.get("signature") != _signature(body, position):
                self.refused.append(
                    f"messages.{position}.content.0: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )
                return _error(400, self.refused[-1])
        self.thinking_accepted.append(len(blocks))
        prompt = _prompt(body)
        self.prompts.append(prompt)
        reply = as_reply(self.script(prompt))
        if reply.status != 200:
            return _error(reply.status, reply.text)
        return HttpResponse.json(message(reply, _signature(body, len(body["messages"]))))


def message(reply: Reply, signature: str = "unchecked") -> Json:
    content: list[Json] = [{"type": "thinking", "thinking": THINKING, "signature": signature}]
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [
        {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": x.tool, "input": x.arguments}
        for x in reply.calls
    ]
    usual = "tool_use" if reply.calls else "end_turn"
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": MODEL.partition("/")[2],
        "content": content,
        "stop_reason": _STOP_REASONS.get(reply.finish_reason, usual),
        "usage": {"input_tokens": reply.prompt_tokens, "output_tokens": reply.completion_tokens},
    }


def _blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _thinking_blocks(body: Json) -> list[tuple[int, Json]]:
    return [
        (position, block)
        for position, each in enumerate(body["messages"])
        for block in _blocks(each["content"])
        if block["type"] == "thinking"
    ]


def _signature(body: Json, position: int) -> str:
    before = [_blocks(body.get("system")), body.get("tools"), body["messages"][:position]]
    return hashlib.sha256(json.dumps(_bound(before), sort_keys=True).encode()).hexdigest()


def _bound(value: Any) -> Any:
    """Cache marks move from call to call, and are not part of what a block is bound to."""
    if isinstance(value, dict):
        return {name: _bound(each) for name, each in value.items() if name != "cache_control"}
    return [_bound(each) for each in value] if isinstance(value, list) else value


def _prompt(body: Json) -> Prompt:
    messages: list[Json] = [{"role": "system", "content": _blocks(body.get("system"))}]
    for each in body["messages"]:
        blocks = _blocks(each["content"])
        results = [block for block in blocks if block["type"] == "tool_result"]
        messages += [{"role": "tool", "content": _blocks(x["content"])} for x in results]
        if len(results) < len(blocks):
            messages.append({"role": each["role"], "content": blocks})
    tools = body.get("tools") or []
    return Prompt(messages, body["model"], [tool["name"] for tool in tools], tools)


def _error(status: int, words: str) -> HttpResponse:
    kind = {400: "invalid_request_error", 401: "authentication_error"}.get(status, "api_error")
    return HttpResponse.json({"type": "error", "error": {"type": kind, "message": words}}, status)
