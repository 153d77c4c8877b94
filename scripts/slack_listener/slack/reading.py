"""Reading channels and threads, inside their call budgets."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from slack_sdk.web import SlackResponse

from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.settings import Settings
from slack_listener.slack import payloads
from slack_listener.slack.budget import Budget
from slack_listener.slack.client import Client, Refused, Throttled, date_of, next_cursor, required
from slack_listener.slack.decoding import mapping
from slack_listener.slack.message import Message, Page, in_order
from slack_listener.slack.sightings import Sightings
from slack_listener.thread_key import ThreadKey
from slack_listener.times import DAY_SECONDS, timestamp

HISTORY = "conversations.history"
REPLIES = "conversations.replies"
PAGE_LIMIT = 999
QUEUE_SECONDS = 5  # A turn's own read waits this long for room in the budget, and then gives up.

# Given `oldest` alone, Slack pages from the old end. A `latest` this far ahead of the present
# makes it start at the new end.
AHEAD_SECONDS = DAY_SECONDS


class Reader:
    """The `_page` methods leave counting to the scanner, which plans its calls ahead.

    The others count each page, and wait a little for room.
    """

    def __init__(self, client: Client, clock: Clock, settings: Settings) -> None:
        self.budgets = {
            each: Budget(clock, settings.reads_per_minute) for each in (HISTORY, REPLIES)
        }
        self.sightings = Sightings(clock)
        self._client = client
        self._clock = clock
        self._can_borrow_user = settings.searches
        self._wanted_until = dict.fromkeys(self.budgets, 0.0)

    def history_page(
        self, channel: str, oldest: float, below: str = "", limit: int = PAGE_LIMIT
    ) -> Page:
        """The newest messages between the bounds. To read on, pass the oldest as `below`."""
        cursor = None
        latest = below or timestamp(max(self._clock.now(), oldest) + AHEAD_SECONDS)
        while True:
            response = self._read(
                HISTORY, channel=channel, oldest=timestamp(oldest), latest=latest,
                limit=limit, cursor=cursor,
            )  # fmt: skip
            page = _page(HISTORY, channel, response)
            if not below and date_of(response) >= float(latest):
                # Our clock is so far behind that the bound may have hidden the newest messages.
                cursor, latest = None, timestamp(date_of(response) + AHEAD_SECONDS)
            elif page.messages or not page.more:  # A short page can be an empty one.
                return page
            else:
                cursor = page.more

    def replies_page(
        self, thread: ThreadKey, oldest: float, cursor: str = "", below: str = ""
    ) -> Page:
        """Pages come in no promised order, and each may repeat the parent."""
        began_at = self._clock.steady()
        try:
            response = self._read(
                REPLIES, channel=thread.channel, ts=thread.ts, oldest=timestamp(oldest),
                inclusive=True, latest=below or None, limit=PAGE_LIMIT, cursor=cursor or None,
            )  # fmt: skip
        except Refused as refusal:
            if refusal.code == "thread_not_found":
                self.sightings.note_read(thread, [], began_at, whole_from=0)
            raise
        page = _page(REPLIES, thread.channel, response)
        is_whole = not (cursor or below or page.more)
        self.sightings.note_read(thread, page.messages, began_at, oldest if is_whole else None)
        return page

    def scan_wait_seconds(self, method: str) -> float:
        """How long the scanner must hold off. A turn that is waiting goes first."""
        until = max(self._client.holds.get(method, 0), self._wanted_until[method])
        return max(until - self._clock.steady(), self.budgets[method].wait_seconds())

    def history_pages(
        self, channel: str, oldest: float, below: str = "", limit: int = PAGE_LIMIT
    ) -> Iterator[Page]:
        """A channel's pages, from the newest to the oldest."""
        read = partial(self.history_page, channel, oldest, limit=limit)
        page = self._in_budget(HISTORY, partial(read, below))
        yield page
        while page.more:
            page = self._in_budget(HISTORY, partial(read, page.messages[0].ts))
            yield page

    def thread_pages(
        self, thread: ThreadKey, oldest: float, below: str = "", cursor: str = ""
    ) -> Iterator[Page]:
        read = partial(self.replies_page, thread, oldest, below=below)
        page = self._in_budget(REPLIES, partial(read, cursor))
        yield page
        while page.more:
            page = self._in_budget(REPLIES, partial(read, page.more))
            yield page

    def thread(self, thread: ThreadKey, oldest: float = 0) -> list[Message]:
        """A thread's messages from `oldest` on, in order. A deleted thread is an empty one.

        An app capped at one call a minute makes do with one page.
        """
        pages: list[Page] = []
        began_at = self._clock.steady()
        try:
            for page in self.thread_pages(thread, oldest):
                pages.append(page)
        except Throttled:
            if not pages:
                raise
        except Refused as refusal:
            if refusal.code != "thread_not_found":
                raise
        if len(pages) > 1 and not pages[-1].more:
            self.sightings.note_read(thread, in_order(pages), began_at, whole_from=oldest)
        return [each for each in in_order(pages) if each.at >= oldest]

    def _in_budget(self, method: str, read: Callable[[], Page]) -> Page:
        budget = self.budgets[method]
        while self._held_seconds(method) > 0 or not budget.take():
            wait = max(self._held_seconds(method), budget.wait_seconds())
            self._wanted_until[method] = self._clock.steady() + wait + 0.5
            if wait > QUEUE_SECONDS:
                raise Throttled(f"{method}: rate limited", wait)
            time.sleep(max(wait, 0))
        return read()

    def _held_seconds(self, method: str) -> float:
        return self._client.holds.get(method, 0) - self._clock.steady()

    def _read(self, method: str, **arguments: Any) -> SlackResponse:
        read = partial(self._client.respond, method, include_all_metadata=True, **arguments)
        try:
            return read()
        except Refused as refusal:
            # Search finds requests in public channels that the bot may post in but not read.
            is_outside = method == REPLIES and refusal.code == "not_in_channel"
            if not (self._can_borrow_user and is_outside):
                raise
        return read(token="user_token")


def first_pages(pages: Iterator[Page], most: int) -> Iterator[Page]:
    """Once there is something to show, a rate limit ends the reading early."""
    yield next(pages)
    with suppress(Unavailable):
        yield from islice(pages, most - 1)


def _page(method: str, channel: str, response: SlackResponse) -> Page:
    data = mapping(response.data)
    found = payloads.parse_all(channel, required(method, data, "messages", list))
    return Page(sorted(found, key=lambda each: each.at), next_cursor(data))
