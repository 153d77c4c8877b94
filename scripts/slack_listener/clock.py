"""The one clock that cursors, leases and expiry share."""

import time

from slack_listener import logs

TOLERANCE_SECONDS = 5.0


class Clock:
    """Slack's time. Message ages and other machines' leases mean nothing on a skewed clock."""

    def __init__(self) -> None:
        self.offset_seconds = 0.0

    def now(self) -> float:
        return time.time() + self.offset_seconds

    def observe(self, slack_time: float, sent_at: float) -> None:
        """Learn from a response dated `slack_time` to a call sent at local time `sent_at`."""
        earliest = sent_at + self.offset_seconds - TOLERANCE_SECONDS
        if not earliest <= slack_time <= self.now() + TOLERANCE_SECONDS:
            self.offset_seconds = slack_time - time.time()
            logs.warning("clock_skewed", behind_slack_seconds=round(self.offset_seconds))
