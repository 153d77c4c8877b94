"""What a turn needs from an agent back end."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from msgspec import Struct

from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.events import Call, Event, Usage
from slack_listener.thread_key import ThreadKey

if TYPE_CHECKING:  # An idle tick has no use for these.
    from slack_listener.agent.checkout.shell import Shell
    from slack_listener.agent.entries import Entry

FILES_PER_TURN = 10  # Only this many of an outbox's files are sent, in order of path.


class Conversation(Struct, frozen=True, omit_defaults=True):
    id: str
    server: str = ""
    folder: str = ""  # That server keeps the threads' folders here.


class Verdict(Struct, frozen=True):
    """What to do with the conversation's pending action, if it is still this one."""

    action: str
    refusal: str = ""  # The agent is told this. It is empty for an approval.


class Isolation(Enum):
    """What keeps the agent's commands away from the machine that they run on."""

    SANDBOX = "sandbox"  # They have their own files, processes and network.
    LANDLOCK = "landlock"  # Their files are confined, but the network is open.
    MISSING = "missing"  # Confinement is wanted and cannot be had.
    DECLARED = "declared"  # The operator vouches for the machine, or for the agent-server.


class Policy(Protocol):
    """Which actions wait for a person. It is asked in the tick, never in the agent's process."""

    @property
    def name(self) -> str:
        """`risky`, `always` or `never`."""

    @property
    def patterns(self) -> Mapping[str, str]:
        """Regular expressions, by name, for a back end that must be told where to stop."""

    def asks(self, calls: Sequence[Call]) -> bool: ...


class ToolSpec(Struct, frozen=True):
    """A tool that the tick serves. A call of it is reported as a `Query`."""

    name: str
    description: str
    parameters: dict[str, Any]  # A JSON schema.
    is_read_only: bool
    keeps_results: bool  # If not, a result reaches the model but never the conversation's files.


class Note(Struct, frozen=True, tag=True):
    """One request, as the agent reads it. It enters a conversation at most once."""

    request: str
    text: str
    images: tuple[str, ...] = ()  # Data URLs, shown only to a model that can see.


class Job(Struct, frozen=True):
    """Everything for one session. Nothing here is read back from the conversation's files.

    A session begins by settling any action that the conversation was left with: see `pending`.
    """

    thread: ThreadKey
    conversation: Conversation
    lead: str  # The turn's first request. Only an answer that follows it is this turn's.
    notes: tuple[Note, ...]
    verdict: Verdict | None
    llm: dict[str, str]  # LLM_* variables, and the provider's own credentials.
    secrets: dict[str, str]
    instructions: str
    repositories: tuple[Repository, ...] = ()  # Each is cloned into the working directory, once.
    setup: str = ""  # As in AGENT_SETUP.
    github_url: str = "https://github.com"  # The only git host that GITHUB_TOKEN is offered to.
    skills: tuple[str, ...] = ()
    mcp_servers: dict[str, Any] = {}
    tools: tuple[ToolSpec, ...] = ()
    environment: dict[str, str] = {}  # Plain variables for the agent's commands.
    network: tuple[str, ...] = ("public",)  # What its commands may reach, as in AGENT_NETWORK.
    allowance: Usage | None = None  # Having spent this much, the session pauses by itself.
    holds_actions: bool = False  # Where the back end can, each `Started` waits for a `reply`.


class Work(NamedTuple):
    """A thread's working directory, and a shell in which to read it."""

    shell: Shell
    folder: str  # As the shell sees it.


class Session(Protocol):
    """The agent at work. It reports events from another thread.

    The last is an ending, whatever goes wrong. None of these methods raises or blocks for long.
    """

    def say(self, note: Note) -> None:
        """Pass on a further request. If the session ends without `Heard`, it was not."""

    def reply(self, text: str) -> None:
        """Answer a `Query`, or a `Started` that is held."""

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

    def isolation(self) -> Isolation: ...

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool: ...

    def new_conversation(self) -> Conversation: ...

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        """The agent's working directory, as it sees it. This makes no call."""

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        """Make a downloaded file available, and return its path as the agent sees it."""

    def start(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> Session: ...

    def cancel(self, conversation: Conversation) -> None:
        """End any work that goes on without a session, and its running command.

        It raises unless that work is known to have ended.
        """

    def missed(self, conversation: Conversation, lead: str, verdict: Verdict | None) -> list[Event]:
        """What a further session would report of the past, for a turn that will have none."""

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        """Move the agent's `outbox` folder to the new path `into`, if it has one.

        It is safe to repeat after a crash. Links are not followed.
        """

    def open_work(
        self, thread: ThreadKey, conversation: Conversation
    ) -> AbstractContextManager[Work]:
        """It may be called during a turn. Raises CheckoutFailed if the work is gone."""

    def entries(self, thread: ThreadKey, conversation: Conversation | None) -> Iterator[Entry]:
        """What is stored of the thread's conversation, oldest first, also during a turn."""

    def forget(self, thread: ThreadKey, conversation: Conversation) -> None:
        """Delete what is kept of a pruned thread, other than its folder on this machine."""

    def prune(
        self, channels: Collection[str], kept: Collection[ThreadKey], unused_seconds: float
    ) -> None:
        """Delete the mirrors that have gone unused for so long, and outdated set-ups.

        A server also loses the unused folders of these channels' threads, other than those `kept`.
        """

    def link(self, conversation: Conversation) -> str:
        """Where a person can see the conversation, if anywhere."""

    def close(self) -> None: ...
