"""Which reads the cursors call for, and how pressing each one is."""

from typing import Literal, NamedTuple

from slack_listener.rules import pace
from slack_listener.rules.cursors import OVERLAP_SECONDS, Progress
from slack_listener.rules.message import ThreadKey
from slack_listener.rules.pace import Candidate
from slack_listener.rules.times import HOUR_SECONDS


class Read(NamedTuple):
    kind: Literal["listing", "newest", "older", "replies", "search"]
    target: str = ""


def channel_reads(progress: Progress, now: float) -> dict[Read, Candidate]:
    reads = {}
    for channel, cursor in progress.channels.items():
        interval = pace.channel_interval(now - cursor.active_at)
        waited = _since(cursor.read_at, now)
        reads[Read("newest", channel)] = Candidate(waited, interval, spare=True)
        if cursor.sweep:
            # As overdue as it is old, so that it takes its turn among the quiet channels.
            waited = _since(cursor.sweep.read_at, now) + pace.QUIET_SECONDS
            reads[Read("older", channel)] = Candidate(waited, pace.QUIET_SECONDS)
    return reads


def thread_reads(progress: Progress, now: float, *, opening: bool) -> dict[Read, Candidate]:
    reads = {}
    for key, cursor in progress.threads.items():
        channel, root = ThreadKey.parse(key)
        if channel in progress.absent:
            continue
        # Edits and late arrivals do not move `latest_reply`, so a recent thread is read anyway.
        is_recent = now - max(cursor.active_at, cursor.reached) < OVERLAP_SECONDS
        shown_in = progress.channels.get(channel)
        is_covered = shown_in is not None and float(root) >= shown_in.reach
        if cursor.is_behind or is_recent or not is_covered:
            # A reply that was no request keeps a thread from going stale, but not active.
            lively_at = max(cursor.active_at, min(cursor.reached, now - pace.ACTIVE_SECONDS))
            interval = pace.thread_interval(now - lively_at)
            read = Candidate(_since(cursor.read_at, now), interval, cursor.is_behind)
            if not opening or read.behind or is_recent or read.overdue >= 0:
                reads[Read("replies", key)] = read
    return reads


def drop_spent_threads(
    progress: Progress, now: float, retention_seconds: float, *, anywhere: bool
) -> None:
    """`anywhere` keeps the threads that search found outside the scanned channels."""
    for key, cursor in list(progress.threads.items()):
        channel_id = ThreadKey.parse(key).channel
        channel = progress.channels.get(channel_id) or progress.absent.get(channel_id)
        floor = channel.floor if channel else now - OVERLAP_SECONDS
        is_unreadable = now - max(cursor.followed_until, cursor.expected) > retention_seconds
        if (
            cursor.is_spent(floor)
            or (is_unreadable and cursor.read_at > now - HOUR_SECONDS)
            or not (channel or anywhere)
        ):
            del progress.threads[key]


def _since(read_at: float, now: float) -> float:
    """A time in the future comes from a clock that was wrong, and must not put a read off."""
    return abs(now - read_at)
