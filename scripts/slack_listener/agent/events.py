"""What an agent reports while it works, whichever back end runs it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple


class Usage(Struct, frozen=True):
    usd: float = 0.0
    tokens: int = 0
    input_tokens: int = 0  # Of `tokens`, these were sent to the model.
    cached_tokens: int = 0  # Of `input_tokens`, these were read from the provider's cache.

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(ours + theirs for ours, theirs in self._beside(other)))

    def since(self, earlier: Usage) -> Usage:
        return Usage(*(max(0, now - then) for now, then in self._beside(earlier)))

    def reaches(self, cap: Usage) -> bool:
        """A model without a price costs nothing on paper, so its tokens are counted."""
        return self.usd >= cap.usd or (not self.usd and self.tokens >= cap.tokens)

    def _beside(self, other: Usage) -> Iterator[tuple[Any, Any]]:
        return zip(astuple(self), astuple(other), strict=True)


class Call(Struct, frozen=True):
    """One tool call. An action is all the calls of one model reply."""

    id: str
    tool: str
    arguments: dict[str, Any]
    risk: str = "UNKNOWN"  # The model's rating: LOW, MEDIUM, HIGH or UNKNOWN.
    summary: str = ""  # The model's few words for what the call does.
    reason: str = ""  # What the model said aloud as it made the call.
    is_read_only: bool = False  # These two are what an MCP server declares of its tool.
    is_destructive: bool = False


class Cause(StrEnum):
    MODEL_AUTH = "model_auth"
    MODEL_CREDIT = "model_credit"
    MODEL_UNAVAILABLE = "model_unavailable"
    MODEL_BUSY = "model_busy"
    MODEL_UNKNOWN = "model_unknown"
    MODEL_WINDOW = "model_window"
    MODEL_DECLINED = "model_declined"  # It would not write this answer.
    MODEL_REFUSED = "model_refused"  # It would not take the call, whatever the conversation.
    CONVERSATION_REFUSED = "conversation_refused"
    STUCK = "stuck"
    REPOSITORY = "repository"
    SETUP = "setup"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    TURN_BUDGET = "turn_budget"
    DAILY_BUDGET = "daily_budget"
    RATE_LIMIT = "rate_limit"


class _Event(Struct, frozen=True, tag=True):
    pass


class Heard(_Event, frozen=True):
    """This request is now part of the conversation."""

    request: str


class Spent(_Event, frozen=True):
    total: Usage  # It covers the whole conversation, so that a missed report loses nothing.


class Started(_Event, frozen=True):
    call: Call
    is_held: bool = False  # The call runs only once the session's `reply` has answered this.
    is_past: bool = False  # It ran on a server before this session. It may be a repeat.


class Completed(_Event, frozen=True):
    call_id: str
    failed: bool
    exit_code: int | None = None


class Interrupted(_Event, frozen=True):
    """An action was under way when an earlier process died. The agent has been told."""


class Query(_Event, frozen=True):
    """A call of one of the job's tools, which the tick must serve."""

    tool: str
    arguments: dict[str, Any]


class Retrying(_Event, frozen=True):
    """A model call failed, and will be made again. The card says so until the next event."""


class LimitReached(_Event, frozen=True):
    """A command was ended by one of the sandbox's caps. The agent has been told."""

    notice: str  # This is for the thread, and in the listener's own words.


class SetUpFailed(_Event, frozen=True):
    """The command that installs dependencies failed. The agent is told, and starts anyway."""

    last_lines: str  # This is untrusted text.


class HostTried(_Event, frozen=True):
    """The sandbox's proxy reached or refused a host. It may come at any time in a session."""

    host: str  # It reads `host:port`. The agent chose it, so it may spell a secret.
    is_allowed: bool


class McpFailed(_Event, frozen=True):
    """An MCP server did not start, or has stopped working. The agent is told, and carries on."""

    server: str
    reason: str  # Untrusted text: the end of its error output, or else the error.
    had_started: bool = False


class Answered(_Event, frozen=True):
    text: str


class Waiting(_Event, frozen=True):
    """This action needs approval."""

    calls: tuple[Call, ...]


class Paused(_Event, frozen=True):
    pass


class Failed(_Event, frozen=True):
    cause: Cause
    detail: str = ""  # This is for the log only.


class Died(_Event, frozen=True):
    """Contact was lost without an ending. Another session may carry on."""

    detail: str = ""
    unreadable: bool = False  # The conversation's files are damaged, so it must be rebuilt.


Ending = Answered | Waiting | Paused | Failed | Died
Event = (
    Heard
    | Spent
    | Started
    | Completed
    | Interrupted
    | Query
    | Retrying
    | LimitReached
    | SetUpFailed
    | HostTried
    | McpFailed
    | Ending
)
