"""One line of the audit record. A change to these types is a change of format."""

from enum import StrEnum

from msgspec import Struct


class Kind(StrEnum):
    ASKED = "asked"
    COMMAND = "command"
    ACTION = "action"
    APPROVAL_ASKED = "approval_asked"
    APPROVED = "approved"
    NOT_APPROVED = "not_approved"
    ENDED = "ended"
    HOST_REACHED = "host_reached"
    HOST_REFUSED = "host_refused"
    PUSH = "push"
    PULL_REQUEST = "pull_request"
    SCHEDULE = "schedule"
    MEMORY = "memory"


class Entry(Struct, frozen=True, array_like=True, gc=False):
    at: float
    id: str  # Entries that share it are copies, and the earliest stands for them all.
    user: str  # Who did it, or for whom the agent did. It is "" for the listener itself.
    channel: str
    thread_ts: str
    kind: str  # It is not read as a `Kind`, so that a later release may add to those.
    detail: str  # Untrusted text, with its secrets masked.
