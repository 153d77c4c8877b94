"""Which reads the cursors call for, and how pressing each one is."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from slack_listener.sources.polling import pace
from slack_listener.sources.polling.cursors import OVERLAP_SECONDS, ScanState, ThreadCursor
from slack_listener.sources.polling.pace import Candidate
from slack_listener.thread_key import ThreadKey
from slack_listener.times import HOUR_SECONDS

SURVEY_SECONDS = 30


class Read(NamedTuple):
    kind: Literal["listing", "newest", "older", "replies", "search"]
    target: str = ""


def channel_reads(scan: ScanState, now: float) -> dict[Read, Candidate]:
    reads = {}
    for channel, cursor in scan.channels.items():
        interval = pace.channel_interval(now - cursor.active_at)
        waited = _since(cursor.read_at, now)
        reads[Read("newest", channel)] = Candidate(waited, interval, spare=True)
        if cursor.sweep:
            # It is as overdue as it is old, so that it takes its turn among the quiet channels.
            waited = _since(cursor.sweep.read_at, now) + pace.QUIET_SECONDS
            reads[Read("older", channel)] = Candidate(waited, pace.QUIET_SECONDS)
    return reads


class Shortlist:
    """The threads that are weighed for the next read. There may be too many to weigh each time.

    All quiet threads grow overdue at one rate, so their order holds from one survey to the next.
    """

    def __init__(self, scan: ScanState, reads_per_minute: int, *, anywhere: bool) -> None:
        """With `anywhere`, threads can be read outside the scanned channels, as search needs."""
        self._anywhere = anywhere
        self._scan = scan
        self._length = 2 * reads_per_minute
        self._keys: set[str] = set()
        self._surveyed_at = 0.0

    def refresh(self) -> None:
        """Have the next look survey them all, as threads have come or gone."""
        self._surveyed_at = 0.0

    def add(self, thread: ThreadKey) -> None:
        """Something has happened there, which must not wait for a survey."""
        self._keys.add(str(thread))

    def reads(self, now: float, *, opening: bool) -> dict[Read, Candidate]:
        if _since(self._surveyed_at, now) > SURVEY_SECONDS:
            self._survey(now)
        return {
            Read("replies", key): read
            for key, read, is_pressing in self._weigh(self._keys, now)
            if is_pressing or not opening or read.overdue >= 0
        }

    def _survey(self, now: float) -> None:
        self._keys, self._surveyed_at, quiet = set(), now, []
        for key, read, is_pressing in self._weigh(self._scan.threads, now):
            if is_pressing:
                self._keys.add(key)
            else:
                quiet.append((read.overdue, key))
        self._keys.update(key for _, key in heapq.nlargest(self._length, quiet))

    def _weigh(self, keys: Iterable[str], now: float) -> Iterator[tuple[str, Candidate, bool]]:
        """The threads that need a call of their own, and whether each is read even if not due."""
        scan = self._scan
        closed = () if self._anywhere else scan.absent
        for key in keys:
            channel, _, root = key.partition(":")
            cursor = scan.threads.get(key)
            if cursor is None or channel in closed:
                continue
            is_pressing = _is_pressing(cursor, now)
            shown_in = scan.channels.get(channel)
            if is_pressing or shown_in is None or float(root) < shown_in.reach:
                yield key, _thread_read(cursor, now), is_pressing


def due_at(scan: ScanState, key: str, now: float, horizon_seconds: float) -> float:
    """When a thread will need a call of its own, or 0 if it must stay at hand."""
    channel, _, root = key.partition(":")
    cursor, shown_in = scan.threads[key], scan.channels.get(channel)
    if _is_pressing(cursor, now):
        return 0
    if channel in scan.absent:
        return now + HOUR_SECONDS
    if shown_in and float(root) >= shown_in.reach:
        return float(root) + horizon_seconds
    return now - _thread_read(cursor, now).overdue


def drop_spent_threads(
    scan: ScanState, now: float, retention_seconds: float, *, anywhere: bool
) -> None:
    """`anywhere` keeps the threads that search found outside the scanned channels."""
    floors = {key: each.floor for key, each in (scan.absent | scan.channels).items()}

    def is_spent(channel: str, cursor: ThreadCursor) -> bool:
        if channel not in floors and not anywhere:
            return True
        if cursor.followed_until > max(now, cursor.swept):
            return False
        is_unreadable = now - max(cursor.followed_until, cursor.expected) > retention_seconds
        was_tried = cursor.read_at > now - HOUR_SECONDS
        floor = floors.get(channel, now - OVERLAP_SECONDS)
        return cursor.is_spent(floor) or (is_unreadable and was_tried)

    threads = scan.threads
    for key in [key for key, each in threads.items() if is_spent(key.partition(":")[0], each)]:
        del threads[key]


def _is_pressing(cursor: ThreadCursor, now: float) -> bool:
    # Edits and late arrivals do not move `latest_reply`, so a recent thread is read anyway.
    is_recent = now - max(cursor.active_at, cursor.reached) < OVERLAP_SECONDS
    return is_recent or cursor.is_behind


def _thread_read(cursor: ThreadCursor, now: float) -> Candidate:
    # A reply that was no request keeps a thread from going stale, but does not make it active.
    lively_at = max(cursor.active_at, min(cursor.reached, now - pace.ACTIVE_SECONDS))
    interval = pace.thread_interval(now - lively_at)
    return Candidate(_since(cursor.read_at, now), interval, cursor.is_behind)


def _since(read_at: float, now: float) -> float:
    """A time in the future comes from a clock that was wrong, and must not put a read off."""
    return abs(now - read_at)
