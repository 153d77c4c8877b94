"""A conversation's events as the SDK stores them, read without the SDK. Both back ends have these.

Only the fields that we use are named, and each has a default, as versions of the SDK differ.
"""

import re
from typing import Any

from msgspec import Struct, field

RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")
UNREADABLE = "Unreadable"  # This kind stands for an event whose file cannot be read.
WEB = "web"  # This is the sender of a message that was typed in a server's web interface.

# On a server, the name of one of the tick's tools ends with a digest of its schema.
SCHEMA_SUFFIX = r"_v[0-9a-f]{6}$"
_SHELL_DEFAULTS = {"is_input": False, "reset": False}


class Content(Struct):
    text: str = ""


class _Message(Struct):
    content: list[Content] = []


class Observation(Struct):
    kind: str = ""
    content: list[Content] = []
    is_error: bool = False
    exit_code: int | None = None


class _McpTool(Struct):
    name: str = ""
    annotations: dict[str, Any] | None = None


class _Tool(Struct):
    mcp_tool: _McpTool = field(default_factory=_McpTool)


class Entry(Struct):
    """One event, of any kind."""

    id: str
    kind: str
    timestamp: str = ""  # It is in the local time of the machine that ran the agent.
    source: str = ""
    sender: str | None = None  # For one of our messages, this is the id of its note.
    parent_id: str | None = None
    llm_message: _Message | None = None
    llm_response_id: str | None = None
    tool_name: str = ""
    tool_call_id: str = ""
    action: dict[str, Any] | None = None
    observation: Observation | None = None
    rejection_reason: str = ""
    security_risk: str = "UNKNOWN"
    summary: str | None = None
    thought: list[Content] = []
    tools: list[_Tool] = []
    key: str = ""
    value: Any = None
    code: str = ""
    detail: str = ""
    error: str = ""

    @property
    def is_client_call(self) -> bool:
        """Whether it is a server's record of a call of one of the tick's tools."""
        return str((self.action or {}).get("kind")).startswith("ClientAction_")

    @property
    def tool(self) -> str:
        return re.sub(SCHEMA_SUFFIX, "", self.tool_name) if self.is_client_call else self.tool_name

    @property
    def arguments(self) -> dict[str, Any]:
        defaults = _SHELL_DEFAULTS if self.tool_name == "terminal" else {}
        return {
            name: value
            for name, value in (self.action or {}).items()
            if name != "kind" and (name, value) not in defaults.items()
        }


def text_of(content: list[Content]) -> str:
    return "\n".join(each.text for each in content if each.text)
