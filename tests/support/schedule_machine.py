"""The state machine's thread, with a one-off schedule in it that is due from the start."""

from contextlib import suppress
from unittest.mock import patch

from slack_listener.delivery import sender
from slack_listener.errors import Unavailable
from slack_listener.schedules import opener
from slack_listener.schedules.advancer import Advancer
from slack_listener.schedules.schedule import Schedule
from slack_listener.schedules.store import Schedules
from slack_listener.sources.schedules import LEASE
from slack_listener.state.records import Records
from tests.support.delivery_machine import LEASE_SECONDS, World
from tests.support.listener import marker


class WorldWithSchedule(World):
    def __init__(self):
        super().__init__()
        self._stack.enter_context(patch.object(opener, "time", sender.time))
        listener = self.listener
        one_off = Schedule(
            "once", listener.channel, "look", "UTC", "", listener.requester, self.root
        )
        Schedules(Records(self.store)).add(one_off, int(self.slack.time))
        self.back_up()  # A restore to before it was set would rightly forget it.

    def expected(self):
        """One post opens the run, and that post is a request."""
        openings = [
            each["ts"]
            for each in self.listener.posts(self.root)
            if marker(each).startswith("schedule:")
        ]
        return [*super().expected(), "schedule", *openings]

    def _scan_and_drive(self, tick):
        parts = tick.parts
        began_at, due = parts.clock.now(), Schedules(parts.ledger.records).entries()
        lease = due and parts.ledger.leases.acquire(LEASE)
        if lease:
            lease.keep_alive()
            with suppress(Unavailable):  # As in a real tick, the turns go on.
                _advancer(parts, lease, began_at).advance(due[0])
            lease.release()
        super()._scan_and_drive(tick)


def _advancer(parts, lease, began_at):
    store = Schedules(parts.ledger.records)
    posting = opener.Opener(lease, store, parts.slack, parts.clock, began_at, LEASE_SECONDS / 6)
    return Advancer(
        lease, parts.ledger, posting, parts.slack.directory, parts.clock, parts.mask,
        may_ask=lambda channel, user: True, on_claim=lambda claim: None,
    )  # fmt: skip
