"""An OpenAI-compatible chat-completions endpoint that answers from a script."""

import json
import threading
import time
from typing import Self
from uuid import uuid4

from .loopback import Hook, HttpRequest, HttpResponse, Json, LoopbackServer, run_hooks
from .script import Call, Prompt, Reply, Script, as_reply

# litellm's bundled map knows this model's price, and that it sees images and calls tools.
MODEL = "openai/gpt-4o"
API_KEY = "sk-simulated-model-key-0123456789"
METHOD = "chat.completions"


class ScriptedModel:
    """Serves `script` while used as a context manager.

    Hooks get the request body as their args. A "before" hook may return "drop" or an HTTP
    status such as "503".
    """

    def __init__(self, script: Script, delay_seconds: float = 0.0) -> None:
        self.script = script
        self.delay_seconds = delay_seconds
        self.prompts: list[Prompt] = []
        self.refused: list[str] = []
        self.hooks: list[Hook] = []
        self._stopped = threading.Event()
        self._server = LoopbackServer(self._respond)
        self.url = f"{self._server.origin}/v1"
        self.env = {"LLM_MODEL": MODEL, "LLM_API_KEY": API_KEY, "LLM_BASE_URL": self.url}

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._server.stop()

    def _respond(self, request: HttpRequest) -> HttpResponse | None:
        if self._stopped.is_set():  # A kept-alive connection outlives the listening socket.
            return None
        if request.target != "/v1/chat/completions":
            return self._refuse(404, f"Nothing is served at {request.target}.")
        if request.bearer_token != API_KEY:
            return self._refuse(401, "Incorrect API key provided.")
        body = json.loads(request.body)
        tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
        prompt = Prompt(body["messages"], body["model"], tools, body.get("tools") or ())
        self.prompts.append(prompt)
        if body.get("stream"):
            return self._refuse(400, "The scripted model does not stream.")
        reason = _pairing_fault(prompt.messages)
        if reason:
            return self._refuse(400, reason)
        fault = run_hooks(self.hooks, "before", METHOD, body)
        if fault:
            return None if fault == "drop" else _error(int(fault), "Injected fault.")
        reply = as_reply(self.script(prompt))
        if self._stopped.wait(self.delay_seconds + reply.delay_seconds):
            return None
        run_hooks(self.hooks, "after", METHOD, body)
        if reply.status != 200:
            return _error(reply.status, reply.text or "Scripted failure.", reply.error_code)
        return HttpResponse.json(_completion(prompt.model, reply))

    def _refuse(self, status: int, reason: str) -> HttpResponse:
        self.refused.append(reason)
        return _error(status, reason)


def _pairing_fault(messages: list[Json]) -> str | None:
    """Why a provider would refuse this history: each call needs its result, next and in order."""
    awaited: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if awaited[:1] != [message.get("tool_call_id")]:
                return f"Tool result {message.get('tool_call_id')} does not follow its call."
            del awaited[0]
        elif awaited:
            break
        else:
            awaited = [call["id"] for call in message.get("tool_calls") or ()]
    return f"Tool call {awaited[0]} has no result." if awaited else None


def _error(status: int, message: str, code: str = "") -> HttpResponse:
    kind = "server_error" if status >= 500 else "request_error"
    error = {"message": message, "type": code or kind, "code": code or None}
    return HttpResponse.json({"error": error}, status)


def _completion(model: str, reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["content"] = reply.text or None
        message["tool_calls"] = [_tool_call(call) for call in reply.calls]
    if reply.refusal:
        message |= {"content": None, "refusal": reply.refusal}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    return {
        "id": f"chatcmpl-{uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.completion_tokens,
            "total_tokens": reply.prompt_tokens + reply.completion_tokens,
        },
    }


def _tool_call(call: Call) -> Json:
    function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
    return {"id": f"call_{uuid4().hex[:24]}", "type": "function", "function": function}
