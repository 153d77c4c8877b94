"""Telling the agent that the alert in its thread has been repeated."""

import math
from collections.abc import Sequence

from slack_listener import quoting
from slack_listener.agent.interface import Note
from slack_listener.alerts.folding import is_alert
from slack_listener.alerts.repeats import Repeats
from slack_listener.clock import Clock
from slack_listener.redaction import Mask
from slack_listener.slack.message import Message
from slack_listener.threads import told
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.wording import count

SHOWN = 10
BOUNDS = quoting.Bounds(message_characters=2_000)
# A note sets the agent's next action aside, so each one doubles the wait for the next look.
FIRST_REST_SECONDS = 3
_ID = "repeats-"


class RepeatNotes:
    """It serves one session. What the agent has not read by its end is told in the next."""

    def __init__(self, leased: LeasedThread, repeats: Repeats, clock: Clock, mask: Mask) -> None:
        self._leased = leased
        self._repeats = repeats
        self._clock = clock
        self._mask = mask
        self._given = 0
        self._look_at = -math.inf
        self._rest_seconds = FIRST_REST_SECONDS

    def notes(self) -> list[Note]:
        if self._clock.steady() < self._look_at or not self._is_investigation:
            return []
        known = max(self._given, self._leased.thread.repeats_told)
        total, latest = self._repeats.latest(self._leased.key, known, SHOWN)
        self._look_at = self._clock.steady() + self._rest_seconds
        if not latest:
            return []
        self._given = total
        self._rest_seconds *= 2
        return [Note(f"{_ID}{total}", self._text(total, latest))]

    def hear(self, note_id: str) -> bool:
        if not note_id.startswith(_ID):
            return False
        self._leased.stage(told.count_repeats, int(note_id.removeprefix(_ID)))
        return True

    @property
    def _is_investigation(self) -> bool:
        leased = self._leased
        earlier = [each.decision for each in leased.thread.outcomes]
        return any(map(is_alert, [*earlier, *(each.decision for each in leased.in_turn())]))

    def _text(self, total: int, latest: Sequence[Message]) -> str:
        said = [quoting.said(each, {}, self._mask) for each in latest]
        return (
            f"The alert that opened this thread has been repeated {count(total, 'time')}, with "
            "only its numbers, ids or status changed. Those alerts get no investigation of their "
            "own, and readers are sent here. This is no new request: take it into account, and "
            f"carry on.\n\n{quoting.context('The latest repeats', said, BOUNDS)}"
        )
