"""Time, from two sources that can each be wrong: this machine's clock, and Slack's responses."""

import threading
import time
from collections.abc import Callable

from slack_listener import logs

TOLERANCE_SECONDS = 5.0


class Clock:
    def __init__(self, local: Callable[[], float] = time.time) -> None:
        self._local = local
        self._start = local() - time.monotonic()
        self._offset_seconds = 0.0  # How far Slack's time is ahead of `steady`.
        self._disputed_offset_seconds: float | None = None
        self._has_observed = False
        self._lock = threading.Lock()

    def steady(self) -> float:
        """The time for waits and budgets. It starts at the local time, and never jumps."""
        return self._start + time.monotonic()

    def now(self) -> float:
        """Slack's time, by which messages are dated and other machines' leases are judged."""
        return self.steady() + self._offset_seconds

    def from_steady(self, steady: float) -> float:
        """A moment of the steady clock in Slack's time, which may have been learned since."""
        return steady + self._offset_seconds

    @property
    def is_disputed(self) -> bool:
        """Whether it takes another response to know the time."""
        return self._disputed_offset_seconds is not None

    def cautious(self) -> float:
        """The time to move a cursor to: the earliest that Slack has lately claimed it to be."""
        disputed = self._disputed_offset_seconds
        return self.now() if disputed is None else min(self.now(), self.steady() + disputed)

    def agreed(self) -> float:
        """The time to delete by: one that both Slack's clock and the local one have reached."""
        return min(self.cautious(), self._local())

    def observe(self, slack_time: float, round_trip_seconds: float) -> None:
        """Learn from a response's date. After the first, only two in a row move the clock."""
        offset_seconds = slack_time - self.steady()

        def confirms(known: float | None) -> bool:
            lag = TOLERANCE_SECONDS + round_trip_seconds
            return known is not None and -lag <= offset_seconds - known <= TOLERANCE_SECONDS

        with self._lock:
            is_first, self._has_observed = not self._has_observed, True
            if confirms(self._offset_seconds):
                self._disputed_offset_seconds = None
            elif is_first or confirms(self._disputed_offset_seconds):
                # A first date may be the wrong one, so the old time stays until a second agrees.
                self._disputed_offset_seconds = self._offset_seconds if is_first else None
                self._offset_seconds = offset_seconds
                logs.warning("clock_skewed", behind_slack_seconds=round(slack_time - self._local()))
            else:
                self._disputed_offset_seconds = offset_seconds
