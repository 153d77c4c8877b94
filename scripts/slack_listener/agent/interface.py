"""What a turn needs from an agent back end."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from slack_listener.rules.events import Event
from slack_listener.rules.message import ThreadKey
from slack_listener.rules.thread import Conversation, Verdict

FILES_PER_TURN = 10  # Of an outbox, only the first so many by path are sent.


class Note(Struct, frozen=True, tag=True):
    """One request, as the agent reads it. It enters a conversation at most once."""

    request: str
    text: str
    images: tuple[str, ...] = ()  # Data URLs, shown only to a model that can see.


class Job(Struct, frozen=True):
    """Everything for one session. Nothing here is read back from the conversation's files.

    A session begins by settling any action that the conversation was left with:

    - `verdict` is for it: run it, or decline it with the verdict's words.
    - It needs approval, `lead` is in the conversation and no note is new: report `Waiting`.
    - Otherwise decline it as of unknown outcome, and report `Interrupted`.
    """

    thread: ThreadKey
    conversation: Conversation
    lead: str  # The turn's first request. Only an answer that follows it is this turn's.
    notes: tuple[Note, ...]
    verdict: Verdict | None
    policy: str
    llm: dict[str, str]  # LLM_* variables.
    secrets: dict[str, str]
    instructions: str
    repository: str = ""  # To be cloned as `repository` in the working directory, once.
    skills: tuple[str, ...] = ()
    mcp_servers: dict[str, Any] = {}
    history_tool: bool = False


class Session(Protocol):
    """The agent at work. It reports events from another thread, the last being an ending."""

    def say(self, note: Note) -> None:
        """Pass on a further request. If the session ends without `Heard`, it was not."""

    def reply(self, text: str) -> None:
        """Answer a `Query`."""

    def pause(self) -> None:
        """End as `Paused` after the current step."""

    def hand_over(self) -> None:
        """End as `Paused` soon, leaving the work for a later session to pick up."""

    def close(self) -> None:
        """Let go. Work that cannot outlive this tick has ended when this returns."""


class Backend(Protocol):
    """Passing faults raise `Unavailable`, and the turn is tried again later."""

    def warm(self) -> None:
        """Work has been seen: begin any slow start-up, without waiting for it."""

    def is_ready(self) -> bool:
        """Whether a session would start at once. Raises SetupError if none ever will."""

    def is_confined(self) -> bool: ...

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool: ...

    def new_conversation(self) -> Conversation: ...

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        """The agent's working directory, as it sees it. Makes no call."""

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        """Make a downloaded file available, and return its path as the agent sees it."""

    def start(self, job: Job, report: Callable[[Event], None]) -> Session: ...

    def cancel(self, conversation: Conversation) -> None:
        """End any work that goes on without a session, and its running command."""

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        """Move the agent's `outbox` folder to the new path `into`, if it has one.

        Safe to repeat after a crash. Links are not followed.
        """

    def link(self, conversation: Conversation) -> str:
        """Where a person can see the conversation, if anywhere."""

    def close(self) -> None: ...
