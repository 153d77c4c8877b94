"""What is stored about requests and threads. A change to these is a change of format."""

import re
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from slack_listener.agent.events import Cause, Usage
from slack_listener.agent.interface import Conversation, Verdict
from slack_listener.slack.message import Message
from slack_listener.sources.route import Decision, ThreadView
from slack_listener.sources.triggers import Command
from slack_listener.thread_key import ThreadKey


class Request(Struct, frozen=True, omit_defaults=True):
    """The content of a claim."""

    message: Message
    decision: Decision
    claimed_at: float
    retry: int = 0  # Above 0 when an operator asked for it again.
    clicked_action: str = ""  # Set when this is a click on an approval's button.

    @property
    def id(self) -> str:
        return f"{self.message.ts}-{self.retry}" if self.retry else self.message.ts


class Result(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    STOPPED = "stopped"
    TOO_OLD = "too_old"
    OBEYED = "obeyed"  # A command.


class Approval(Struct, omit_defaults=True):
    action: str
    marker: str  # Of the post that asks.
    shown: str  # The part of the action on that post.
    deciders: tuple[str, ...]
    expires_at: float
    ts: str = ""  # Of that post, once it is in the thread.
    has_buttons: bool = False


class Turn(Struct, omit_defaults=True):
    requests: list[str]
    started_at: float
    heard: list[str] = []
    sessions: int = 0
    crashes: int = 0
    stalls: int = 0  # Tries in a row at starting a session that a passing fault stopped.
    running: bool = False  # Found set by a new holder, it means that the last one died.
    interrupted: bool = False
    worked_seconds: float = 0.0
    steps: int = 0
    usage: Usage = Usage()
    last_day: str = ""  # The last UTC day on which it cost anything,
    last_day_usage: Usage = Usage()  # and how much.
    approval: Approval | None = None
    decisions: list[str] = []


class Outcome(Struct, omit_defaults=True):
    request: str
    user: str
    decision: Decision
    result: Result
    claimed_at: float
    finished_at: float
    cause: Cause | None = None
    turn: Turn | None = None  # On the first request of a turn.
    delivered_at: float = 0.0

    @property
    def at(self) -> float:
        return request_time(self.request)


class Post(Struct, tag=True, omit_defaults=True):
    marker: str  # Opens with the id of the request that it answers.
    text: str
    plain: bool = False  # Slack refused it as Markdown.
    tried_at: float = 0.0  # While set, Slack may already have it.
    searched_to: str = ""  # Slack's cursor, in the middle of a search for it.


class Upload(Struct, tag=True, omit_defaults=True):
    marker: str
    path: str  # Relative to the thread's folder.
    file_id: str = ""
    tried_at: float = 0.0
    searched_to: str = ""


class Edit(Struct, tag=True):
    ts: str
    text: str


class Reaction(Struct, tag=True):
    ts: str
    name: str
    add: bool


Delivery = Post | Upload | Edit | Reaction


class Thread(Struct, omit_defaults=True):
    """Written only by the holder of the thread's lease."""

    key: ThreadKey
    active_at: float = 0.0
    followed_since: float = 0.0
    muted: bool | None = None
    conversation: Conversation | None = None
    conversation_usage: Usage = Usage()
    heard_until: float = 0.0  # The agent has seen the thread up to here.
    is_rebuilt: bool = False  # The conversation replaces a lost one, and has yet to be told.
    turn: Turn | None = None
    to_cancel: Conversation | None = None  # Its turn was ended, but it may not know.
    verdict: Verdict | None = None
    card_since: float = 0.0  # While set, a card may be open.
    deliveries: list[Delivery] = []  # Recorded, and yet to reach Slack.
    delivery_problem: str = ""
    outcomes: list[Outcome] = []
    forgotten_until: float = 0.0  # Requests up to here are finished, though no longer listed.

    def finished(self, request_id: str) -> bool:
        is_retry = retry_number(request_id) > 0
        forgotten = not is_retry and request_time(request_id) <= self.forgotten_until
        return forgotten or any(each.request == request_id for each in self.outcomes)


def request_ts(id_or_marker: str) -> str:
    return re.split("[-:]", id_or_marker)[0]


def request_time(id_or_marker: str) -> float:
    return float(request_ts(id_or_marker))


def retry_number(request_id: str) -> int:
    return int(request_id.partition("-")[2] or 0)


def view(
    thread: Thread, claims: Sequence[Request], message: Message, follow_seconds: float
) -> ThreadView:
    """The thread as `message` found it, counting claims that no holder has reached yet."""
    waiting = [each for each in claims if each.message.at < message.at]
    muted = thread.muted
    for request in waiting:
        if request.decision.command in (Command.MUTE, Command.UNMUTE):
            muted = request.decision.command is Command.MUTE
    decisions = {each.request: each.decision for each in thread.outcomes}
    decisions |= {each.id: each.decision for each in waiting}
    streak = 0
    for decision in decisions.values():
        streak = streak + 1 if decision.from_bot else 0
    remembered = 0 < thread.followed_since < message.at <= thread.active_at + follow_seconds
    return ThreadView(
        followed=remembered or any(not each.decision.command for each in waiting),
        muted=muted,
        bot_streak=streak,
        claimed=thread.finished(message.ts) or any(each.id == message.ts for each in claims),
    )
