"""The posts of one channel, which go in the order in which they first asked to.

Without an order, whichever is quickest would take each free call, and in a busy channel an answer
that needs a check before it is sent could wait for as long as new ones keep coming.
"""

import threading
from collections.abc import Hashable

from slack_listener.clock import Clock
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Throttled

POSTS, POSTS_SECONDS = 5, 5  # Slack allows a post a second in each channel, with short bursts.
PATIENCE_SECONDS = 5  # A post that comes back later than this for its turn has lost its place.


class PostQueue:
    """Any thread may call it. A post is known by a value that all of its tries share."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._budget = Budget(clock, POSTS, POSTS_SECONDS)
        self._kept_until: dict[Hashable, float] = {}
        self._lock = threading.RLock()

    def room(self) -> int:
        """How many posts could go now, besides those that have a place."""
        return self._budget.room() - len(self._places())

    def has_place(self, post: Hashable) -> bool:
        return post in self._places()

    def join(self, post: Hashable) -> None:
        """Take a place, or keep it. Raises Throttled until the post's turn has come."""
        with self._lock:
            places = self._places()
            ahead = places.index(post) if post in places else len(places)
            wait_seconds = self._budget.wait_seconds(ahead)
            self._kept_until[post] = self._clock.steady() + wait_seconds + PATIENCE_SECONDS
        if wait_seconds > 0:
            raise Throttled("chat.postMessage: waiting its turn", wait_seconds)

    def take_turn(self, post: Hashable) -> None:
        """Count the post as sent. Raises Throttled until its turn has come."""
        with self._lock:
            self.join(post)
            self._budget.take()
            del self._kept_until[post]

    def _places(self) -> list[Hashable]:
        with self._lock:
            now = self._clock.steady()
            self._kept_until = {post: at for post, at in self._kept_until.items() if at > now}
            return list(self._kept_until)
