"""Reading a model's response or error, whichever of the two APIs it came by."""

import json
import re
from contextlib import suppress

from litellm.litellm_core_utils.core_helpers import _FINISH_REASON_MAP
from litellm.types.utils import ModelResponse
from openhands.sdk.llm import LLMResponse, MessageToolCall, TextContent

from slack_listener.agent import answers
from slack_listener.agent.answers import encodable
from slack_listener.agent.embedded.process.model import text_of

ERROR_CHARACTERS = 2_000

# litellm takes these for a finished reply, and for Anthropic and Bedrock keeps no trace of them.
_UNFINISHED = (
    "model_context_window_exceeded",
    "model_length",
    "insufficient_system_resource",
    "network_error",
    "abort",
    "error",
    "ERROR",
    "TIMEOUT",
)
_FINISH_REASON_MAP.update(dict.fromkeys(_UNFINISHED, "length"))


def text(response: LLMResponse) -> str:
    return text_of(response.message.content)


def with_text(response: LLMResponse, new: str) -> LLMResponse:
    """The response, with this text and with nothing that could not be saved."""
    message = response.message
    changes = {
        "content": [TextContent(text=encodable(new))] if new else [],
        "reasoning_content": message.reasoning_content and encodable(message.reasoning_content),
        "tool_calls": message.tool_calls and [_encodable_call(x) for x in message.tool_calls],
    }
    return response.model_copy(update={"message": message.model_copy(update=changes)})


def without_reasoning(response: LLMResponse) -> LLMResponse:
    return with_text(response, answers.without_reasoning(text(response)))


def is_cut(response: LLMResponse) -> bool:
    return _finish_reason(response) in ("length", "max_output_tokens")


def refusal(response: LLMResponse) -> str:
    """The provider's words, if the model or a filter refused to go on."""
    raw = response.raw_response
    if _finish_reason(response) == "content_filter":
        return "finish_reason: content_filter"
    if isinstance(raw, ModelResponse):
        extras = getattr(raw.choices[0].message, "provider_specific_fields", None) or {}
        return str(extras.get("refusal") or "")
    parts = (part for item in raw.model_dump()["output"] for part in item.get("content") or ())
    return " ".join(str(part.get("refusal")) for part in parts if part.get("type") == "refusal")


def describe(error: Exception) -> str:
    """An error's name, status, code and words. The SDK leaves the middle two on its causes."""
    marks, cause = {type(error).__name__: None}, error.__cause__ or error
    status = getattr(cause, "status_code", None)
    if status:
        marks[f"HTTP {status}"] = None
    under: BaseException | None = cause
    while under:
        code = getattr(under, "code", None)
        if isinstance(code, str) and not code.isdigit():
            marks[code] = None
        under = under.__context__
    return f"{', '.join(marks)}: {error}"[:ERROR_CHARACTERS]


def is_about_thinking(error: str) -> bool:
    return bool(re.search(r"bound to a different conversation|signature\W+in\W+thinking", error))


def _finish_reason(response: LLMResponse) -> str:
    raw = response.raw_response
    if isinstance(raw, ModelResponse):
        return str(raw.choices[0].finish_reason)
    return str(getattr(raw.incomplete_details, "reason", ""))


def _encodable_call(call: MessageToolCall) -> MessageToolCall:
    arguments = call.arguments
    with suppress(ValueError):  # The SDK tells the model of JSON that it cannot read.
        arguments = json.dumps(json.loads(arguments), ensure_ascii=False)
    return call.model_copy(update={"arguments": encodable(arguments)})
