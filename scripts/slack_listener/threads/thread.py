"""What is stored about a thread. A change to these types is a change of format.

They are all frozen. Only the transitions in this package make a changed thread, and only
`LeasedThread.apply` puts one into effect.
"""

from enum import StrEnum

from msgspec import Struct

from slack_listener.agent.events import Cause, Usage
from slack_listener.agent.interface import Conversation, Verdict
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Decision, Origin, request_time, request_ts


class _Tagged(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Starting(_Tagged, frozen=True):
    """The turn needs a session: its first, or one that carries on."""

    # If it has had to wait for a place, this is the ts of the post that says so, or "" until then.
    wait_notice: str | None = None


class Running(_Tagged, frozen=True):
    """A session is under way. A new holder that finds this knows that the last one died."""


class AwaitingApproval(_Tagged, frozen=True):
    action: str
    marker: str  # The question's post carries this marker.
    shown: str  # This is the part of the action that is on that post.
    deciders: tuple[str, ...]  # These are people and user groups.
    expires_at: float
    ts: str = ""  # This is set once that post is in the thread.
    has_buttons: bool = False
    summary: str = ""  # This is the action in one line, for the audit record and `explain`.


class Cancelling(_Tagged, frozen=True):
    """The listener has ended the turn, but the agent is not yet known to have stopped."""

    conversation: Conversation | None
    since: float
    stop: str = ""  # The id of the `!stop` that ended it. After a failure there is none.


type TurnState = Starting | Running | AwaitingApproval | Cancelling


class Task(Struct, frozen=True, omit_defaults=True):
    """One step, as a card shows it."""

    id: str
    title: str
    status: str
    detail: str = ""
    is_search: bool = False  # Exit code 1 then means only that nothing was found.


class Turn(Struct, frozen=True, omit_defaults=True):
    requests: tuple[str, ...]
    started_at: float
    state: TurnState = Starting()
    heard: tuple[str, ...] = ()  # These requests are in the conversation.
    sessions: int = 0
    crashes: int = 0
    stalls: int = 0  # Passing faults have kept this many sessions in a row from starting.
    interrupted: bool = False  # The outcome of one of its actions is unknown.
    worked_seconds: float = 0.0
    steps: int = 0
    last_tasks: tuple[Task, ...] = ()  # The next session's card begins with these.
    usage: Usage = Usage()
    last_day: str = ""  # This is the last UTC day on which it cost anything.
    last_day_usage: Usage = Usage()
    decisions: tuple[str, ...] = ()
    approved_by: str = ""  # This person has approved the rest of the turn.
    notices: tuple[str, ...] = ()  # These are the markers of the notices that it has given.
    decided: tuple[str, ...] = ()  # For each of the last decisions, this is its action's summary.

    @property
    def may_have_begun(self) -> bool:
        """A tick can die before it has saved that it started the agent."""
        return bool(self.sessions or self.crashes)

    @property
    def approval(self) -> AwaitingApproval | None:
        return self.state if isinstance(self.state, AwaitingApproval) else None


class Result(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    STOPPED = "stopped"
    TOO_OLD = "too_old"
    OBEYED = "obeyed"
    WITHDRAWN = "withdrawn"  # It was deleted before the agent read it.
    FOLDED = "folded"  # It repeats an alert, and was pointed to that one's thread.


class Outcome(Struct, frozen=True, omit_defaults=True):
    request: str
    user: str
    decision: Decision
    result: Result
    claimed_at: float
    finished_at: float
    cause: Cause | None = None
    turn: Turn | None = None  # Only the first request of a turn has it.
    delivered_at: float = 0.0
    origin: Origin = Origin.MESSAGE
    is_wordless: bool = False  # The agent had nothing to say, so a reaction is its answer.

    @property
    def at(self) -> float:
        return request_time(self.request)


class Post(_Tagged, frozen=True):
    marker: str  # It names the request that it is about: see `markers`.
    text: str
    covers: tuple[str, ...] = ()  # It also answers these requests.
    plain: bool = False  # Slack has refused it as Markdown.
    tried_at: float = 0.0  # While this is set, Slack may already have it.
    searched_to: str = ""  # This is Slack's cursor, in the middle of a search for it.


class Upload(_Tagged, frozen=True):
    marker: str
    path: str  # It is relative to the thread's folder.
    file_id: str = ""
    tried_at: float = 0.0
    searched_to: str = ""
    failing_since: float = 0.0


class Edit(_Tagged, frozen=True):
    ts: str
    text: str
    marker: str = ""
    covers: tuple[str, ...] = ()


class Removal(_Tagged, frozen=True):
    ts: str


class Reaction(_Tagged, frozen=True):
    ts: str
    name: str
    add: bool


type Delivery = Post | Upload | Edit | Removal | Reaction


class Thread(Struct, frozen=True, omit_defaults=True):
    key: ThreadKey
    active_at: float = 0.0
    followed_since: float = 0.0
    muted: bool | None = None  # It is None until someone has said.
    unmuted_at: float = 0.0
    conversation: Conversation | None = None
    conversation_usage: Usage = Usage()
    heard_until: float = 0.0  # The agent has seen the thread up to this time.
    told: dict[str, str] = {}  # By `ts`, these are the digests of messages as the agent has them.
    corrections: int = 0  # It has read this many notes about edits and deletions.
    repeats_told: int = 0  # It has read of this many repeats of the thread's alert.
    is_rebuilt: bool = False  # The conversation replaces a lost one, and has yet to be told so.
    verdict: Verdict | None = None  # A refusal outlives its turn, as the pending action does.
    turn: Turn | None = None
    card_since: float = 0.0  # While this is set, a card may be open.
    deliveries: tuple[Delivery, ...] = ()  # They are recorded, and have yet to reach Slack.
    delivery_problem: str = ""
    outcomes: tuple[Outcome, ...] = ()
    forgotten_until: float = 0.0  # Requests up to this time are finished, though no longer listed.

    @property
    def state(self) -> TurnState | None:
        return self.turn.state if self.turn else None

    @property
    def approval(self) -> AwaitingApproval | None:
        return self.turn.approval if self.turn else None

    @property
    def owes_words(self) -> bool:
        return any(isinstance(each, Post | Upload) for each in self.deliveries)

    def finished(self, request_id: str) -> bool:
        has_own_time = request_id == request_ts(request_id)
        if has_own_time and request_time(request_id) <= self.forgotten_until:
            return True
        return any(each.request == request_id for each in self.outcomes)
