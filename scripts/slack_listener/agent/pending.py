"""What becomes of an action that the model has proposed. Every back end follows this one rule."""

import hashlib
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import msgspec

from slack_listener.agent.events import Call
from slack_listener.agent.interface import Verdict

OUTCOME_UNKNOWN = (
    "The process ended around the time of this action, so its outcome is unknown: it may have "
    "run wholly, in part or not at all. Check before you repeat it."
)
OUT_OF_BUDGET = "Not run: the turn reached its spending cap first."
TURN_ENDED = "Not run: the turn ended first."
SUPERSEDED = "Not run: a new message arrived first. Read it, then decide again."


class Proceed(Enum):
    RUN = auto()
    ASK = auto()


class Decline(NamedTuple):
    reason: str  # The agent is told this.


def action_id(calls: Sequence[Call]) -> str:
    """A digest of exactly these calls. An approval is for one digest."""
    content = [(call.id, call.tool, call.arguments) for call in calls]
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:32]


def is_about(verdict: Verdict | None, calls: Sequence[Call]) -> bool:
    return verdict is not None and verdict.action == action_id(calls)


def settle(
    calls: Sequence[Call],
    verdict: Verdict | None,
    *,
    may_have_run: bool,
    has_new_message: bool,
    needs_approval: bool,
) -> Proceed | Decline:
    if may_have_run:
        return Decline(OUTCOME_UNKNOWN)
    if verdict and is_about(verdict, calls):
        return Decline(verdict.refusal) if verdict.refusal else Proceed.RUN
    if has_new_message:
        return Decline(SUPERSEDED)
    return Proceed.ASK if needs_approval else Proceed.RUN
