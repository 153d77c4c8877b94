"""Reading channels and threads, inside their call budgets."""

import time
from collections.abc import Iterator
from typing import Any

from slack_listener.clock import Clock
from slack_listener.rules.cursors import Page
from slack_listener.rules.message import Message, ThreadKey, timestamp
from slack_listener.settings import Settings
from slack_listener.slack import messages
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Client, Refused, Throttled, next_cursor

HISTORY = "conversations.history"
REPLIES = "conversations.replies"
PAGE_LIMIT = 999
QUEUE_SECONDS = 5  # How long a turn's own read waits for room before it gives up for now.

# Given `oldest` alone, Slack pages from the old end. A far `latest` makes it start at the new.
_END_OF_TIME = "9999999999.000000"


class Reader:
    """The `_page` methods leave counting to the scanner, which plans its calls ahead."""

    def __init__(self, client: Client, clock: Clock, settings: Settings) -> None:
        self.budgets = {
            each: Budget(clock, settings.reads_per_minute) for each in (HISTORY, REPLIES)
        }
        self._client = client
        self._clock = clock
        self._can_borrow_user = settings.scope == "all-accessible"
        self._wanted_until = dict.fromkeys(self.budgets, 0.0)

    def history_page(
        self, channel: str, oldest: float, below: str = "", limit: int = PAGE_LIMIT
    ) -> Page:
        """The newest messages between the bounds. To read on, pass the oldest as `below`."""
        cursor = None
        while True:
            data = self._read(
                HISTORY, channel=channel, oldest=timestamp(oldest), latest=below or _END_OF_TIME,
                limit=limit, cursor=cursor,
            )  # fmt: skip
            page = _page(channel, data)
            if page.messages or not page.more:  # A short page can be an empty one.
                return page
            cursor = page.more

    def replies_page(
        self, thread: ThreadKey, oldest: float, cursor: str = "", below: str = ""
    ) -> Page:
        """Pages come in no promised order, and each may repeat the parent."""
        data = self._read(
            REPLIES, channel=thread.channel, ts=thread.ts, oldest=timestamp(oldest), inclusive=True,
            latest=below or None, limit=PAGE_LIMIT, cursor=cursor or None,
        )  # fmt: skip
        return _page(thread.channel, data)

    def scan_wait_seconds(self, method: str) -> float:
        """How long the scanner must hold off. A turn that is waiting goes first."""
        until = max(self._client.holds.get(method, 0), self._wanted_until[method])
        return max(until - self._clock.now(), self.budgets[method].wait_seconds())

    def history(
        self, channel: str, oldest: float, below: str = "", limit: int = PAGE_LIMIT
    ) -> Page:
        self._queue_for(HISTORY)
        return self.history_page(channel, oldest, below, limit)

    def thread_pages(self, thread: ThreadKey, oldest: float, below: str = "") -> Iterator[Page]:
        page = None
        while page is None or page.more:
            self._queue_for(REPLIES)
            page = self.replies_page(thread, oldest, page.more if page else "", below)
            yield page

    def thread(self, thread: ThreadKey, oldest: float = 0) -> list[Message]:
        """All of a thread from `oldest` on, in order. A deleted thread is an empty one."""
        found: dict[str, Message] = {}
        try:
            for page in self.thread_pages(thread, oldest):
                found |= {each.ts: each for each in page.messages if each.at >= oldest}
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise
        return sorted(found.values(), key=lambda each: each.at)

    def _queue_for(self, method: str) -> None:
        budget = self.budgets[method]
        while (
            held := self._client.holds.get(method, 0) - self._clock.now()
        ) > 0 or not budget.take():
            wait = max(held, budget.wait_seconds())
            self._wanted_until[method] = self._clock.now() + wait + 0.5
            if wait > QUEUE_SECONDS:
                raise Throttled(f"{method}: rate limited", wait)
            time.sleep(max(wait, 0))

    def _read(self, method: str, **arguments: Any) -> dict[str, Any]:
        try:
            return self._client.call(method, include_all_metadata=True, **arguments)
        except Refused as refusal:
            # Search finds requests in public channels that the bot may post in but not read.
            if not (
                self._can_borrow_user and method == REPLIES and refusal.code == "not_in_channel"
            ):
                raise
        return self._client.call(method, token="user_token", include_all_metadata=True, **arguments)


def _page(channel: str, data: dict[str, Any]) -> Page:
    found = [messages.parse(channel, raw) for raw in data["messages"]]
    return Page(sorted(found, key=lambda each: each.at), next_cursor(data))
