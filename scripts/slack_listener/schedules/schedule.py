"""What is stored about a schedule. A change to these types is a change of format."""

import hashlib
from enum import StrEnum

from msgspec import Struct

from slack_listener.thread_key import ThreadKey

MOST_IN_CHANNEL = 20
MOST_FOR_PERSON = 10  # In one channel.
PROMPT_CHARACTERS = 2000
FAILURES_IN_A_ROW = 5
DECLARED = "file"  # The id of a schedule from the channel file starts with this.


class Ending(StrEnum):
    RAN = "ran"
    CANCELLED = "cancelled"
    UNDECLARED = "undeclared"  # It was taken out of the channel file, or changed there.
    NOT_ALLOWED = "not_allowed"
    FAILING = "failing"
    NOWHERE = "nowhere"  # Its thread was deleted, or its channel is no longer read.


class Schedule(Struct, frozen=True, omit_defaults=True):
    """It is written when it is set and when it ends, and never in between."""

    id: str
    channel: str
    prompt: str
    zone: str
    cron: str = ""  # A one-off has none.
    user: str = ""  # It runs as this person. A declared one need not have one.
    thread_ts: str = ""  # It was set in this thread, by the turn of this request.
    request: str = ""
    number: int = 0  # People know it by this. A channel never gives a number twice.
    set_at: float = 0.0
    ending: Ending | None = None
    cancelled_by: str = ""  # This is the id of a request.

    @property
    def is_declared(self) -> bool:
        return self.id.startswith(DECLARED)


class Opening(Struct, frozen=True, omit_defaults=True):
    """A post that is under way. It opens a run, or says why there will be no more."""

    due_at: int
    began_at: float
    ending: Ending | None = None
    tried_at: float = 0.0  # While this is set, Slack may already have the post.
    searched_to: str = ""  # In the middle of a search for it, this is the oldest `ts` seen.


class LastRun(Struct, frozen=True):
    thread: ThreadKey
    request: str


class Progress(Struct, frozen=True, omit_defaults=True):
    next_at: int
    opening: Opening | None = None
    run: LastRun | None = None  # It has begun, and its outcome is yet to be counted.
    failures: int = 0
    is_stopped: bool = False  # A declared schedule is kept so, or the file would set it again.


def identify(*parts: object) -> str:
    """The same parts give the same id, so that setting a schedule is safe to repeat."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def marker(schedule: Schedule, opening: Opening) -> str:
    return f"schedule:{schedule.id}:{'end' if opening.ending else ''}{opening.due_at}"
