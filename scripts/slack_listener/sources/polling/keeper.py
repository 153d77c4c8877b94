"""Carrying the scan state from one tick to the next."""

import math
from collections.abc import Container

from slack_listener.sources.polling import agenda
from slack_listener.sources.polling.agenda import SURVEY_SECONDS, Shortlist
from slack_listener.sources.polling.pace import QUIET_SECONDS
from slack_listener.sources.polling.parking import Parking
from slack_listener.sources.source import Tick

SAVE_SECONDS = 5
CURRENT_SECONDS = 20  # This long after a tick stops reading, another's state is the newer one.
CAREFUL_SECONDS = 600  # A 429 is remembered for this long.


class ScanKeeper:
    def __init__(self, tick: Tick, shortlist: Shortlist) -> None:
        self._tick = tick
        self._scan = tick.scan
        self._clock = tick.clock
        self._shortlist = shortlist
        self._parking = Parking(tick.ledger.records, tick.scan, self._due_at)
        self._has_scanned_on = False  # It has read beyond its first pass.
        self._read_at = self._saved_at = self._fetched_at = -math.inf
        self._restore_limits()

    def note_reading(self) -> None:
        self._read_at = self._clock.steady()

    def fetch_due(self) -> None:
        if self._clock.steady() - self._fetched_at > SURVEY_SECONDS:
            if self._parking.fetch_due(self._clock.now(), self._tick.settings.reads_per_minute):
                self._shortlist.refresh()
            self._fetched_at = self._clock.steady()

    def keep(self, being_read: Container[str], *, is_scanning: bool) -> None:
        """Save every few seconds while scanning, and once more as that ends."""
        if is_scanning:
            self._has_scanned_on = True
            self.note_reading()
        is_due = self._clock.steady() - self._saved_at > SAVE_SECONDS or not is_scanning
        if self._has_scanned_on and is_due and self._read_at > self._saved_at:
            self._save(being_read)

    def close(self, being_read: Container[str]) -> None:
        if self._clock.steady() - self._read_at < CURRENT_SECONDS:
            self._save(being_read)

    def _save(self, being_read: Container[str]) -> None:
        tick, scan, settings = self._tick, self._scan, self._tick.settings
        if tick.intake.is_foreign:
            return
        if tick.intake.is_identified:
            now, anywhere = self._clock.agreed(), settings.searches
            agenda.drop_spent_threads(scan, now, settings.retention_seconds, anywhere=anywhere)
            self._parking.park_surplus(now, being_read)
            self._parking.forget_unparked(now)
        recent = self._clock.steady() - CAREFUL_SECONDS
        scan.holds = {each: at for each, at in dict(tick.slack.client.holds).items() if at > recent}
        scan.holds_saved_at = self._clock.steady()
        scan.calls = {
            each: budget.calls[-100:] for each, budget in tick.slack.reader.budgets.items()
        }
        scan.listened, scan.ticked_at = self._has_scanned_on, self._clock.now()
        scan.save(tick.ledger.records)
        self._saved_at = self._clock.steady()

    def _restore_limits(self) -> None:
        slack, scan, now = self._tick.slack, self._scan, self._clock.steady()
        # A clock that has stepped back since must not make a hold longer.
        stepped_seconds = max(0, (scan.holds_saved_at or scan.ticked_at) - now)
        slack.client.holds |= {each: at - stepped_seconds for each, at in scan.holds.items()}
        for method, calls in scan.calls.items():
            # The calls of a single scan bind only cron's next tick, not one that is run by hand.
            binding = [
                at for at in calls if at <= now and (scan.listened or now - at > QUIET_SECONDS)
            ]
            slack.reader.budgets[method].calls = binding

    def _due_at(self, key: str) -> float:
        return agenda.due_at(
            self._scan, key, self._clock.now(), self._tick.settings.horizon_seconds
        )
