"""Making the reads that are due, side by side and inside the call budget."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from slack_listener import logs
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import search
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.reading import HISTORY, REPLIES
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling import agenda
from slack_listener.sources.polling.agenda import Read
from slack_listener.sources.polling.pace import QUIET_SECONDS, Candidate, Pace
from slack_listener.sources.polling.reads import Move, Reads
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Header
from slack_listener.turn.services import Services

OPENING_WAIT_SECONDS = 6  # The first pass waits this long for a rate limit, and no longer.
OPENING_SECONDS = 40
CAREFUL_SECONDS = 600  # After a 429, one read at a time: an app capped at one then stays fair.
REST_SECONDS = 3


class Scanner:
    def __init__(
        self, services: Services, intake: Intake, header: Header, wake: Callable[[], None]
    ) -> None:
        self.progress = services.ledger.progress()
        self.is_opening = True  # The first pass, which every tick makes.
        self.is_identified = False
        self._services = services
        self._settings = settings = services.settings
        self._phrases = settings.all_phrases
        self._now = services.clock.now
        self._header = header
        self._wake = wake
        self._shortlist = agenda.Shortlist(
            self.progress, settings.reads_per_minute, anywhere=settings.searches
        )
        self._reads = Reads(services, intake, self.progress, self._shortlist, self.identify)
        self._paces = {each: Pace(settings.reads_per_minute) for each in (HISTORY, REPLIES)}
        self._pool = ThreadPoolExecutor(64)
        self._running: dict[Read, Future[Move]] = {}
        self._resting: dict[Read, float] = {}
        self._opened: set[Read] = set()
        self._followed: queue.SimpleQueue[tuple[ThreadKey, float, bool]] = queue.SimpleQueue()
        self._identifying = threading.Lock()
        self._steps = 0
        self._opened_at = 0.0
        self._restore_limits()

    def identify(self) -> None:
        with self._identifying:
            if not self.is_identified:
                self._services.ledger.belong_to(self._services.slack.directory.me, self._header)
                self.is_identified = True
                self._wake()

    def follow(self, thread: ThreadKey, request_at: float, *, active: bool) -> None:
        """Keep reading a thread that has a request. Any thread may call this."""
        self._followed.put((thread, request_at, active))

    def step(self, *, listening: bool, may_listen: bool) -> None:
        """Take in the reads that have ended, and start those that are due."""
        has_news = self._collect() | self._take_followed()
        if self.is_opening:
            self._open(keep_reserve=may_listen)
        elif listening:
            self._start_unbudgeted()
            for method, pace in self._paces.items():
                now = self._now()
                if has_news or (now >= pace.next_at(now) and self._steps % 2):
                    reads, room = self._candidates(method), self._room(method)
                    chosen = pace.catch_up(reads, now, room) or pace.steady(reads, now, room)
                    self._start_all(method, chosen)
        self._steps += 1

    def save(self, *, listened: bool) -> None:
        services, progress, now = self._services, self.progress, self._now()
        self._collect()
        self._take_followed()
        retention_seconds, anywhere = self._settings.retention_seconds, self._settings.searches
        agenda.drop_spent_threads(progress, now, retention_seconds, anywhere=anywhere)
        holds = dict(services.slack.client.holds)
        progress.holds = {
            each: at for each, at in holds.items() if at > services.clock.steady() - CAREFUL_SECONDS
        }
        progress.calls = {
            each: budget.calls[-100:] for each, budget in services.slack.reader.budgets.items()
        }
        progress.listened, progress.ticked_at = listened, now
        services.ledger.save_progress(progress)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _restore_limits(self) -> None:
        slack, progress, now = self._services.slack, self.progress, self._now()
        # A hold further off than any Retry-After was noted by a clock that was wrong.
        slack.client.holds |= {
            each: at for each, at in progress.holds.items() if at < now + CAREFUL_SECONDS
        }
        for method, calls in progress.calls.items():
            # An idle tick's calls bind only cron's next tick, not one that is run by hand.
            binding = [at for at in calls if progress.listened or now - at > QUIET_SECONDS]
            slack.reader.budgets[method].calls = binding

    def _open(self, *, keep_reserve: bool) -> None:
        now, is_waiting = self._now(), False
        self._opened_at = self._opened_at or now
        keep_reserve = keep_reserve or bool(self._running) or not self._steps
        self._start_unbudgeted()
        for method, pace in self._paces.items():
            if method == REPLIES and not self.is_identified:
                continue  # Which threads are due depends on the clock, which Slack corrects.
            reads = {
                key: read
                for key, read in self._candidates(method).items()
                if key not in self._opened or read.behind
            }
            chosen = pace.burst(reads, now, self._room(method), keep_reserve=keep_reserve)
            self._opened.update(each for each in chosen if each.kind != "older")
            self._start_all(method, chosen)
            wait_seconds = self._services.slack.reader.scan_wait_seconds(method)
            is_waiting |= bool(reads) and 0 < wait_seconds < OPENING_WAIT_SECONDS
        is_overlong = abs(now - self._opened_at) > OPENING_SECONDS and self._steps > 100
        self.is_opening = (bool(self._running) or is_waiting) and not is_overlong

    def _candidates(self, method: str) -> dict[Read, Candidate]:
        now = self._now()
        if method == HISTORY:
            reads = agenda.channel_reads(self.progress, now)
        else:
            reads = self._shortlist.reads(now, opening=self.is_opening)
        return {key: read for key, read in reads.items() if self._is_free(key, now)}

    def _is_free(self, read: Read, now: float) -> bool:
        return read not in self._running and self._resting.get(read, 0) <= now

    def _room(self, method: str) -> int:
        slack = self._services.slack
        if slack.reader.scan_wait_seconds(method) > 0:
            return 0
        room = slack.reader.budgets[method].room()
        if slack.client.holds.get(method, 0) > self._services.clock.steady() - CAREFUL_SECONDS:
            kinds = ("replies",) if method == REPLIES else ("newest", "older")
            return 0 if any(each.kind in kinds for each in self._running) else 1
        return room

    def _start_unbudgeted(self) -> None:
        reads = [Read("listing")]
        if self.is_identified and self._settings.searches:
            queries = search.queries(self._services.slack.directory.me.user, self._phrases)
            reads += [Read("search", each) for each in queries]
        for read in reads:
            if self._is_free(read, self._now()) and not (self.is_opening and read in self._opened):
                self._opened.add(read)
                self._start(read)

    def _start_all(self, method: str, reads: list[Read]) -> None:
        for read in reads:
            self._services.slack.reader.budgets[method].take()
            self._start(read)

    def _start(self, read: Read) -> None:
        arguments = (read.target,) if read.target else ()
        self._running[read] = self._pool.submit(getattr(self._reads, read.kind), *arguments)
        self._running[read].add_done_callback(lambda _: self._wake())

    def _collect(self) -> bool:
        ended = [read for read, future in self._running.items() if future.done()]
        for read in ended:
            try:
                self._running.pop(read).result()()
            except Throttled as limit:
                self._opened.discard(read)
                if read.kind in ("listing", "search"):
                    self._resting[read] = self._now() + limit.retry_seconds
            except Exception as error:  # One channel's fault must hold up no other.
                self._failed(read, error)
            else:
                self.progress.problems.pop(read.target, None)
                if read.kind in ("listing", "search"):
                    self._resting[read] = self._now() + QUIET_SECONDS
        return bool(ended)

    def _failed(self, read: Read, error: Exception) -> None:
        now, progress = self._now(), self.progress
        self._services.is_healthy = False
        rest_seconds = REST_SECONDS if isinstance(error, Unavailable) else QUIET_SECONDS
        self._resting[read] = now + rest_seconds
        if cursor := progress.channels.get(read.target) or progress.threads.get(read.target):
            cursor.read_at = now  # To the back of the line. What it has read stays as it was.
        if isinstance(error, SetupError):
            self._services.report(error)
        elif isinstance(error, Refused) and read.kind != "replies":
            if read.target in progress.channels:
                progress.problems[read.target] = str(error)
            self._services.report(f"Cannot read {read.target or 'the list of channels'}. {error}")
        elif isinstance(error, Refused | Unavailable):
            logs.warning("read_failed", kind=read.kind, target=read.target, error=error)
        else:
            logs.defect("read_crashed", error, kind=read.kind, target=read.target)

    def _take_followed(self) -> bool:
        progress, now, has_news = self.progress, self._now(), not self._followed.empty()
        while not self._followed.empty():
            thread, request_at, active = self._followed.get()
            channel = progress.channels.get(thread.channel)
            is_new = str(thread) not in progress.threads
            since = min(channel.floor, request_at) if channel else request_at
            cursor = self._reads.expect(thread, 0, since)
            at = now if active else request_at
            cursor.followed_until = max(cursor.followed_until, at + self._settings.follow_seconds)
            for each in filter(None, (cursor, channel)):
                each.active_at = max(each.active_at, at)
            self._shortlist.add(thread)
            if is_new:
                cursor.read_at = now
                self._opened.add(Read("replies", str(thread)))
        return has_news
