"""What the model and a tool's server say of a call, as every back end reads it."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from slack_listener.agent import answers
from slack_listener.agent.events import Call


def described(call: Call, summary: str, remark: str, hints: Mapping[str, Any]) -> Call:
    """`remark` is the text that came with the call, and `hints` are an MCP tool's annotations."""
    # The SDK makes up a missing summary from the arguments, or borrows an argument of that name.
    is_models = not (summary.startswith(f"{call.tool}: {{") or "summary" in call.arguments)
    is_read_only = hints.get("readOnlyHint") is True
    return replace(
        call,
        summary=answers.without_reasoning(summary).strip() if is_models else "",
        reason=answers.without_reasoning(remark).strip(),
        is_read_only=is_read_only,
        is_destructive=hints.get("destructiveHint") is True and not is_read_only,
    )
