"""Keeping one asker from using up the calls that Slack allows for everyone."""

import math
from collections import defaultdict

from slack_listener.clock import Clock
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Throttled

# A channel takes five posts in five seconds, so one is always left for someone else.
POSTS, POSTS_SECONDS = 4, 5
KEPT_FOR_ANSWERS = 2
REACTIONS_PER_MINUTE = 30


class Shares:
    def __init__(self, clock: Clock, reads_per_minute: int) -> None:
        self._posts: dict[tuple[str, str], Budget] = defaultdict(
            lambda: Budget(clock, POSTS, POSTS_SECONDS)
        )
        self._reactions: dict[str, Budget] = defaultdict(
            lambda: Budget(clock, REACTIONS_PER_MINUTE)
        )
        self._reads: dict[str, Budget] = defaultdict(
            lambda: Budget(clock, math.ceil(reads_per_minute / 2))
        )

    def take_post(self, channel: str, asker: str, *, can_wait: bool) -> None:
        """Raises Throttled if the asker has had their share. What can wait gets less of it."""
        budget = self._posts[channel, asker]
        if can_wait and budget.room() <= KEPT_FOR_ANSWERS:
            raise Throttled("chat.postMessage: answers go first", POSTS_SECONDS / POSTS)
        _take(budget, "chat.postMessage")

    def take_reaction(self, asker: str) -> None:
        _take(self._reactions[asker], "reactions.add")

    def take_read(self, asker: str) -> None:
        _take(self._reads[asker], "conversations.replies")


def _take(budget: Budget, method: str) -> None:
    if not budget.take():
        raise Throttled(f"{method}: waiting its turn", max(budget.wait_seconds(), 0.01))
