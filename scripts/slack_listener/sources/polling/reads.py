"""Each read that a scan can make, and what it does to the cursors.

A read runs in the background, where it claims the requests that it finds. It returns a function
that moves its cursor, which the tick's own thread calls. So claims come before the move.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from slack_listener import logs
from slack_listener.channels import watched
from slack_listener.delivery import find_posted
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import search
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message, Page
from slack_listener.slack.reading import PAGE_LIMIT
from slack_listener.sources import triggers
from slack_listener.sources.polling.agenda import Shortlist
from slack_listener.sources.polling.cursors import ChannelCursor, Cursor, ThreadCursor
from slack_listener.sources.reactions import Ask, asks_on
from slack_listener.sources.source import Tick
from slack_listener.thread_key import ThreadKey

PEEK_LIMIT = 100

type Move = Callable[[], None]


class Reads:
    def __init__(self, tick: Tick, shortlist: Shortlist) -> None:
        self._settings = tick.settings
        self._slack = tick.slack
        self._names = tick.names
        self._now = tick.clock.cautious
        self._intake = tick.intake
        self._identify = tick.identify
        self._problems = tick.problems
        self._scan = tick.scan
        self._shortlist = shortlist
        self._in_scope = watched.named_ids(tick.settings)
        self._has_emoji = any(each.trigger_reactions for each in tick.settings.variants)
        self._listing_tried = threading.Event()

    def listing(self) -> Move:
        """It runs beside the reads of known channels, which wait for it before they claim."""
        try:
            self._identify()
            found = watched.resolve(self._settings, self._slack.directory, self._names)
            self._in_scope = found.channels
        finally:
            self._listing_tried.set()
        return partial(self._adopt, found)

    def newest(self, channel: str) -> Move:
        cursor, started = self._scan.channels[channel], time.monotonic()
        sweeping, horizon = cursor.sweep_is_due(self._now()), self._horizon(cursor)
        page = self._slack.reader.history_page(
            channel, horizon, limit=PAGE_LIMIT if sweeping else PEEK_LIMIT
        )
        self._claim(channel, cursor, page, lambda each: not (each.is_reply or each.latest_reply))
        took = partial(cursor.took_newest, page, self._ago(started), horizon, sweeping)
        return self._finish_channel(channel, cursor, page, took)

    def older(self, channel: str) -> Move:
        cursor = self._scan.channels[channel]
        sweep = cursor.sweep
        if sweep is None:  # A peek has just covered everything.
            return lambda: None
        page = self._slack.reader.history_page(channel, self._horizon(cursor), sweep.below)
        self._claim(channel, cursor, page, lambda each: not (each.is_reply or each.latest_reply))
        took = partial(cursor.took_older, sweep, page, self._now())
        return self._finish_channel(channel, cursor, page, took)

    def replies(self, key: str) -> Move:
        thread, cursor = ThreadKey.parse(key), self._scan.threads[key]
        started, expected = time.monotonic(), cursor.expected
        try:
            page = self._slack.reader.replies_page(thread, cursor.floor, cursor.more)
        except Refused as refusal:
            if refusal.code == "thread_not_found":
                return partial(self._drop_thread, key)
            if refusal.code == "invalid_cursor":
                return partial(setattr, cursor, "more", "")
            raise
        self._identify()
        ours = [each for each in page.messages if self._slack.directory.me.wrote(each)]
        is_whole = not (cursor.more or page.more)
        last_post_at = max((each.at for each in ours), default=0) if is_whole else math.inf
        anywhere = self._settings.searches
        self._claim(thread.channel, cursor, page, lambda each: each.at > last_post_at, anywhere)
        asks = _asks(page, self._emoji(thread.channel))
        self._claim_asks(cursor.new_asks(asks))
        with suppress(Unavailable):  # A recent thread is read again soon.
            find_posted.withdraw_later_copies(self._slack, ours)
        began = self._ago(started)

        def move() -> None:
            cursor.see_asks(asks)
            cursor.took(page, began, expected)

        return move

    def search(self, query: str) -> Move:
        began, directory = self._now(), self._slack.directory
        start = began - self._settings.lookback_minutes * 60
        cursor = self._scan.searches.get(query) or Cursor(start, start)
        found = cursor.unseen(list(search.matches(self._slack.client, query, cursor.floor)))
        phrases, hits = self._settings.all_phrases, []
        for match in found:
            called = triggers.mentions_bot(match.text, directory.me)
            if not (called or triggers.has_phrase(match.text, phrases)):
                continue
            if watched.can_answer_in(match.channel, directory):
                hits.append(match)
            else:
                logs.info("ignored", thread=match.thread, ts=match.ts, reason="cannot_post_there")

        def move() -> None:
            for hit in hits:
                self.expect(hit.thread, hit.at, cursor.floor)
            cursor.see(found)
            cursor.advance(began)
            self._scan.searches[query] = cursor

        return move

    def expect(self, thread: ThreadKey, at: float, since: float) -> ThreadCursor:
        """Note that a thread has a message at `at`. A new cursor starts from `since`."""
        cursor = self._scan.threads.setdefault(str(thread), ThreadCursor(since, since))
        cursor.expected = max(cursor.expected, at)
        if cursor.is_behind:
            self._shortlist.add(thread)
        return cursor

    def _claim(
        self,
        channel: str,
        cursor: Cursor,
        page: Page,
        is_unanswered: Callable[[Message], bool],
        anywhere: bool = False,
    ) -> None:
        self._identify()
        if channel not in self._in_scope and not anywhere:
            self._listing_tried.wait()
            if channel not in self._in_scope:
                raise Unavailable(f"{channel} is not known to be in scope")
        for message in cursor.unseen(page.messages):
            with _skipped_on_defect(message):
                self._intake.offer(message, is_unanswered=is_unanswered(message))

    def _claim_asks(self, asks: Iterable[Ask]) -> None:
        for ask in asks:
            with _skipped_on_defect(ask.message):
                self._intake.offer_reaction(ask)

    def _emoji(self, channel: str) -> tuple[str, ...]:
        return self._names.settings_for(channel).trigger_reactions if self._has_emoji else ()

    def _finish_channel(self, channel: str, cursor: ChannelCursor, page: Page, took: Move) -> Move:
        """Claim what the page's reactions ask, and return the whole move."""
        emoji = self._emoji(channel)
        asks = _asks(page, emoji)
        self._claim_asks(cursor.new_asks(asks))

        def move() -> None:
            self._expect_replies(page.messages, cursor.floor)
            cursor.see_asks(asks, self._horizon(cursor))
            if not page.more:
                cursor.emoji = emoji
            took()

        return move

    def _expect_replies(self, parents: Iterable[Message], floor: float) -> None:
        for parent in parents:
            latest = float(parent.latest_reply or 0)
            if latest >= floor or (latest and str(parent.thread) in self._scan.threads):
                self.expect(parent.thread, latest, floor)

    def _drop_thread(self, key: str) -> None:
        self._scan.threads.pop(key, None)

    def _adopt(self, found: watched.Watched) -> None:
        scan, settings, now = self._scan, self._settings, self._now()
        asked_for = f"{settings.scope} {settings.direct_messages} {' '.join(settings.channels)}"
        # With the settings unchanged, a channel comes or goes by Slack's doing: an invitation, a
        # first direct message, a rename. That may have been hours ago, and a request with it.
        is_same = scan.listed_for == asked_for
        start = (scan.listed_at if is_same else now) - settings.lookback_minutes * 60
        absent = dict(scan.absent) if is_same else {}
        for channel in found.channels - scan.channels.keys():
            cursor = scan.channels[channel] = absent.pop(channel, ChannelCursor(start, start))
            if channel in scan.absent:
                cursor.start = max(cursor.start, now - settings.retention_seconds)
        for channel in scan.channels.keys() - found.channels:
            cursor = scan.channels.pop(channel)
            scan.problems.pop(channel, None)
            scan.failing_since.pop(channel, None)
            absent |= {channel: cursor} if is_same else {}
        scan.listed_at, scan.listed_for, scan.absent = now, asked_for, absent
        scan.listing_problems = found.problems
        for problem in found.problems:
            self._problems.report(problem)

    def _horizon(self, cursor: ChannelCursor) -> float:
        """It is measured from the cursor, to cover parents that were young during downtime."""
        return min(cursor.floor, cursor.swept - self._settings.horizon_seconds)

    def _ago(self, started: float) -> float:
        """When a read began. Its own response may have corrected the clock since."""
        return self._now() - (time.monotonic() - started)


def _asks(page: Page, emoji: tuple[str, ...]) -> list[Ask]:
    return [ask for each in page.messages for ask in asks_on(each, emoji)]


@contextmanager
def _skipped_on_defect(message: Message) -> Iterator[None]:
    try:
        yield
    except Unavailable, Refused, SetupError:
        raise
    except Exception as error:  # It would fail again, and hold up the channel for ever.
        logs.defect("message_skipped", error, thread=message.thread, ts=message.ts)
