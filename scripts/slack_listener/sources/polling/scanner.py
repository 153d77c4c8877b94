"""Making the reads that are due, side by side and inside the call budget."""

import math
import queue
from concurrent.futures import Future
from functools import partial

from slack_listener import background, logs
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import search
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.reading import HISTORY, REPLIES
from slack_listener.sources.polling import agenda
from slack_listener.sources.polling.agenda import Read
from slack_listener.sources.polling.keeper import CAREFUL_SECONDS, ScanKeeper
from slack_listener.sources.polling.pace import QUIET_SECONDS, Candidate, Pace
from slack_listener.sources.polling.reads import Move, Reads
from slack_listener.sources.source import Role, Source, Tick
from slack_listener.thread_key import ThreadKey

OPENING_WAIT_SECONDS = 6  # The first pass waits this long for a rate limit, and no longer.
OPENING_SECONDS = 40
REST_SECONDS = 3
LOOK_SECONDS = 0.25  # While no read is ready for a free slot, it is looked for this often.
MOST_READS = 64
LISTING = Read("listing")
TAKE_OVER_SECONDS = 10


class Scanner(Source):
    def __init__(self, tick: Tick) -> None:
        settings = tick.settings
        self.is_opening = True
        self._tick = tick
        self._scan = tick.scan
        self._reader = tick.slack.reader
        self._steady = tick.clock.steady
        self._shortlist = agenda.Shortlist(
            tick.scan, settings.reads_per_minute, anywhere=settings.searches
        )
        self._keeper = ScanKeeper(tick, self._shortlist)
        self._reads = Reads(tick, self._shortlist)
        self._paces = {each: Pace(settings.reads_per_minute) for each in (HISTORY, REPLIES)}
        self._running: dict[Read, Future[Move]] = {}
        self._resting: dict[Read, float] = {}
        self._opened: set[Read] = set()  # The first pass has no need to make these reads.
        self._followed: queue.SimpleQueue[tuple[ThreadKey, float, bool]] = queue.SimpleQueue()
        self._opened_at = self._relisted_at = self._steady()
        self._is_first_step = True
        # A tick that takes over from a listening one keeps up its pace, and needs no first pass.
        is_current = (
            tick.scan.listened and abs(tick.clock.now() - tick.scan.ticked_at) < TAKE_OVER_SECONDS
        )
        self._takes_over = is_current and settings.listen_seconds is None

    def follow(self, thread: ThreadKey, request_at: float, *, is_active: bool) -> None:
        self._followed.put((thread, request_at, is_active))

    def step(self, role: Role) -> float:
        """Take in the reads that have ended, and start those that are due."""
        if role.is_bystander:
            return math.inf
        has_news = self._collect() | self._take_followed()
        if self.is_opening and self._takes_over and self._tick.intake.is_identified:
            self._end_opening()
        if self.is_opening and not role.is_stopping:
            self._open(keep_reserve=role.is_listening)
            return LOOK_SECONDS
        self._keeper.keep(self._being_read, is_scanning=role.is_scanning)
        if not role.is_scanning:
            return math.inf
        self._start_unbudgeted()
        return min(self._scan_on(method, has_news) for method in self._paces)

    def close(self) -> None:
        self._collect()
        self._take_followed()
        self._keeper.close(self._being_read)

    @property
    def _being_read(self) -> set[str]:
        return {each.target for each in self._running}

    def _scan_on(self, method: str, has_news: bool) -> float:
        pace, now = self._paces[method], self._steady()
        if has_news or now >= pace.next_at(now):
            reads, room = self._candidates(method), self._room(method)
            has_events = self._tick.clicks_arrive.is_set()
            self._start_all(
                method,
                pace.catch_up(reads, now, room)
                or pace.steady(reads, now, room, has_events=has_events),
            )
        wait_seconds = pace.next_at(now) - now
        return wait_seconds if wait_seconds > 0 else LOOK_SECONDS

    def _open(self, *, keep_reserve: bool) -> None:
        """The first pass, which every tick makes."""
        now, is_waiting = self._steady(), False
        keep_reserve = keep_reserve or bool(self._running) or self._is_first_step
        self._is_first_step = False
        self._keeper.note_reading()
        self._start_unbudgeted()
        for method, pace in self._paces.items():
            # Which reads are most overdue depends on the time, which Slack may yet correct.
            is_time_known = self._tick.intake.is_identified
            if self._takes_over or (method == REPLIES and not is_time_known):
                continue
            reads = {
                key: read
                for key, read in self._candidates(method).items()
                if key not in self._opened or read.behind
            }
            room = self._room(method)
            if len(reads) > room and not is_time_known:
                continue
            chosen = pace.burst(reads, now, room, keep_reserve=keep_reserve)
            self._opened.update(each for each in chosen if each.kind != "older")
            self._start_all(method, chosen)
            is_waiting |= (
                bool(reads) and 0 < self._reader.scan_wait_seconds(method) < OPENING_WAIT_SECONDS
            )
        if not (self._running or is_waiting) or now - self._opened_at > OPENING_SECONDS:
            self._end_opening()

    def _end_opening(self) -> None:
        self.is_opening = False
        self._tick.has_scanned.set()

    def _candidates(self, method: str) -> dict[Read, Candidate]:
        now = self._tick.clock.now()
        if method == HISTORY:
            reads = agenda.channel_reads(self._scan, now)
        else:
            self._keeper.fetch_due()
            reads = self._shortlist.reads(now, opening=self.is_opening)
        return {key: read for key, read in reads.items() if self._is_free(key)}

    def _is_free(self, read: Read) -> bool:
        return read not in self._running and self._resting.get(read, 0) <= self._steady()

    def _room(self, method: str) -> int:
        if self._reader.scan_wait_seconds(method) > 0:
            return 0
        # After a 429 it makes one read at a time, so that an app capped at one stays fair.
        if self._tick.slack.client.holds.get(method, 0) > self._steady() - CAREFUL_SECONDS:
            kinds = ("replies",) if method == REPLIES else ("newest", "older")
            return 0 if any(each.kind in kinds for each in self._running) else 1
        return min(self._reader.budgets[method].room(), MOST_READS - len(self._running))

    def _start_unbudgeted(self) -> None:
        tick, reads = self._tick, [LISTING]
        may_relist = self._steady() - self._relisted_at > REST_SECONDS
        if tick.has_new_channel.is_set() and may_relist and LISTING not in self._running:
            tick.has_new_channel.clear()
            self._relisted_at = self._steady()
            self._resting.pop(LISTING, None)
        if tick.intake.is_identified and tick.settings.searches:
            queries = search.queries(tick.slack.directory.me, tick.settings.all_phrases)
            reads += [Read("search", each) for each in queries]
        for read in reads:
            if self._is_free(read) and not (self.is_opening and read in self._opened):
                self._note_opened(read)
                self._start(read)

    def _note_opened(self, read: Read) -> None:
        if self.is_opening:
            self._opened.add(read)

    def _start_all(self, method: str, reads: list[Read]) -> None:
        for read in reads:
            self._reader.budgets[method].take()
            self._start(read)

    def _start(self, read: Read) -> None:
        arguments = (read.target,) if read.target else ()
        work = partial(getattr(self._reads, read.kind), *arguments)
        self._running[read] = background.start_awaited("read", work)
        self._running[read].add_done_callback(lambda _: self._tick.wake())

    def _collect(self) -> bool:
        ended = [read for read, future in self._running.items() if future.done()]
        # A failure is judged once the listing is in, which may show that its channel has gone.
        if LISTING in ended:
            ended.sort(key=lambda read: read != LISTING)
        elif LISTING in self._running:
            ended = [read for read in ended if not self._running[read].exception()]
        if ended:  # A thread that failed may since have been dropped, and is then never read again.
            now = self._steady()
            self._resting = {read: until for read, until in self._resting.items() if until > now}
        for read in ended:
            try:
                move_cursor = self._running.pop(read).result()
                move_cursor()
            except Throttled as limit:
                self._opened.discard(read)
                if self._note_failing(read) > CAREFUL_SECONDS:
                    self._tick.problems.is_healthy = False
                if read.kind in ("listing", "search"):
                    self._resting[read] = self._steady() + limit.retry_seconds
            except Exception as error:  # One channel's fault must hold up no other.
                self._failed(read, error)
            else:
                self._scan.problems.pop(read.target, None)
                self._scan.failing_since.pop(read.target, None)
                if read.kind in ("listing", "search"):
                    self._resting[read] = self._steady() + QUIET_SECONDS
        return bool(ended)

    def _failed(self, read: Read, error: Exception) -> None:
        now, scan, problems = self._tick.clock.now(), self._scan, self._tick.problems
        if read.kind in ("newest", "older") and read.target not in scan.channels:
            return  # The listing has shown since that the channel is no longer to be read.
        problems.is_healthy = False
        rest_seconds = REST_SECONDS if isinstance(error, Unavailable) else QUIET_SECONDS
        self._resting[read] = self._steady() + rest_seconds
        cursor = scan.channels.get(read.target) or scan.threads.get(read.target)
        if cursor:
            cursor.read_at = now  # It goes to the back of the line, and keeps what it has read.
        self._note_failing(read)
        if read.target in scan.failing_since and isinstance(error, Refused | SetupError):
            scan.problems[read.target] = problems.mask(str(error))
        if isinstance(error, SetupError):
            problems.report(error)
        elif isinstance(error, Refused) and read.kind != "replies":
            problems.report(f"Cannot read {read.target or 'the list of channels'}. {error}")
        elif isinstance(error, Refused | Unavailable):
            logs.warning("read_failed", kind=read.kind, target=read.target, error=error)
        else:
            logs.defect("read_crashed", error, kind=read.kind, target=read.target)

    def _note_failing(self, read: Read) -> float:
        """Returns for how many seconds every read of that channel, or of the list, has failed."""
        if read != LISTING and read.target not in self._scan.channels:
            return 0
        now = self._tick.clock.now()
        return now - self._scan.failing_since.setdefault(read.target, now)

    def _take_followed(self) -> bool:
        scan, now, has_news = self._scan, self._tick.clock.now(), not self._followed.empty()
        while not self._followed.empty():
            thread, request_at, is_active = self._followed.get()
            channel = scan.channels.get(thread.channel)
            is_new = str(thread) not in scan.threads
            # A reaction can ask about a message from before the channel's first scan.
            since = max(channel.start, min(channel.floor, request_at)) if channel else request_at
            cursor = self._reads.expect(thread, 0, since)
            at = now if is_active else request_at
            cursor.followed_until = max(
                cursor.followed_until, at + self._tick.settings.follow_seconds
            )
            for each in filter(None, (cursor, channel)):
                each.active_at = max(each.active_at, at)
            self._shortlist.add(thread)
            if is_new:
                cursor.read_at = now
                self._note_opened(Read("replies", str(thread)))
        return has_news
