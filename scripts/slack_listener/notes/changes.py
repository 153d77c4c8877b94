"""Finding which messages have been edited or deleted since the agent was given them."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.notes import origins, wording
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message
from slack_listener.slack.reading import REPLIES, Reader
from slack_listener.threads import approvals
from slack_listener.threads.leased import LeasedThread

CURRENT_SECONDS = 2  # What was seen as recently as this counts as seen now.
WAITING_LOOK_SECONDS = 20
WATCHED_QUESTION_SECONDS = 900  # An older question costs no read until someone decides it.
QUESTION_WITHDRAWN = "❌ Not done: the request was edited or deleted."


class ChangeWatch:
    """It relies on what the tick has seen anyway, and reads only if that is too old."""

    def __init__(self, leased: LeasedThread, reader: Reader, clock: Clock) -> None:
        self._leased = leased
        self._reader = reader
        self._clock = clock
        self._looked_at = -math.inf

    def look(self, wanted: Collection[str], within_seconds: float, *, insist: bool = False) -> None:
        """Read the thread, unless these messages were seen within that time.

        Without `insist`, the read is skipped while Slack's call budget is used up.
        """
        key, now = self._leased.key, self._clock.steady()
        if self._reader.sightings.age_seconds(key, wanted) <= within_seconds:
            return
        is_free = self._reader.scan_wait_seconds(REPLIES) <= 0
        if insist or (is_free and now - self._looked_at > within_seconds):
            self._looked_at = now
            with suppress(Refused) if insist else suppress(Refused, Unavailable):
                self._reader.thread(key, min(map(float, wanted)))

    def changed(self, digests: Mapping[str, str], since: float) -> list[Message]:
        """The messages that were seen after `since`, and no longer have these digests."""
        latest = self._reader.sightings.latest(self._leased.key, sorted(digests), since)
        return [each for each in latest if each.digest != digests[each.ts]]

    def people_asked(self) -> dict[str, str]:
        """What the agent was told of the requests that people typed in this turn.

        A message that was reacted to is only context, so its author has no say in the turn.
        """
        told, typed = self._leased.thread.told, filter(origins.is_typed, self._leased.in_turn())
        asked = {each.message.ts for each in typed if not each.decision.from_bot}
        return {ts: told[ts] for ts in asked & told.keys()}

    def review_question(self, verify: Callable[[], None]) -> None:
        """Withdraw a waiting action if its request has changed, so that the agent thinks again."""
        leased, approval = self._leased, self._leased.thread.approval
        if not (approval and approval.ts):
            return
        asked, asked_at = self.people_asked(), float(approval.ts)
        if leased.unadmitted():
            self.look(asked, CURRENT_SECONDS)
        elif self._clock.now() - asked_at < WATCHED_QUESTION_SECONDS:
            self.look(asked, WAITING_LOOK_SECONDS)
        if self.changed(asked, asked_at):
            verify()
            leased.apply(approvals.settle, QUESTION_WITHDRAWN, wording.NOT_RUN)
