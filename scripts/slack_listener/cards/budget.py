"""The calls that all of a tick's cards share."""

from slack_listener.clock import Clock
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Throttled
from slack_listener.thread_key import ThreadKey

# These calls a minute are a little under Slack's limits, as approvals also edit and delete.
_LIMITS = {
    "chat.startStream": 19,
    "chat.stopStream": 19,
    "chat.appendStream": 95,
    "chat.update": 40,
    "chat.delete": 45,
}


class CardBudget:
    def __init__(self, clock: Clock) -> None:
        self.methods = {method: Budget(clock, limit) for method, limit in _LIMITS.items()}
        self.in_use: set[ThreadKey] = set()

    def spend(self, method: str) -> None:
        if not self.methods[method].take():
            raise Throttled(f"{method}: waiting its turn", self.methods[method].wait_seconds())

    def gap_seconds(self, method: str) -> float:
        """The rest between one card's updates that keeps all the open cards in budget."""
        return 60 * len(self.in_use) / _LIMITS[method]
