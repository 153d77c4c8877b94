"""The latest that this process has seen of each message, whether by a read or by an event.

A turn learns of edits from the reads that the scanner makes anyway.
"""

import math
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from slack_listener.clock import Clock
from slack_listener.slack.message import Message
from slack_listener.thread_key import ThreadKey

MESSAGES_KEPT = 5000
LATE_SECONDS = 30  # A message as new as this may be missing from a read without being deleted.


class _Version(NamedTuple):
    seen_at: float  # It is by the steady clock.
    message: Message
    was_read: bool


class _WholeRead(NamedTuple):
    began_at: float  # It is by the steady clock.
    oldest: float
    settled_until: float  # Any message from `oldest` up to this time was in it, or is deleted.


_UNREAD = _WholeRead(-math.inf, math.inf, 0)


@dataclass
class _Thread:
    versions: dict[str, _Version] = field(default_factory=dict)
    read: _WholeRead = _UNREAD

    def version(self, key: ThreadKey, ts: str) -> _Version | None:
        known, read = self.versions.get(ts), self.read
        if float(ts) < read.oldest or (known and known.seen_at >= read.began_at):
            return known
        if float(ts) < read.settled_until or (known and known.was_read):
            return _Version(read.began_at, Message(key.channel, ts, key.ts, deleted=True), True)
        return known


class Sightings:
    """Any thread may call it. The threads that were seen longest ago are forgotten first."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._threads: dict[ThreadKey, _Thread] = {}
        self._size = 0
        self._lock = threading.Lock()

    def note_read(
        self, key: ThreadKey, messages: Sequence[Message], began_at: float, whole_from: float | None
    ) -> None:
        """If `whole_from` is a time, these are all of the thread's messages from then on."""
        with self._lock:
            thread = self._keep(key, [_Version(began_at, each, True) for each in messages])
            if whole_from is not None and began_at >= thread.read.began_at:
                began = self._clock.cautious() - (self._clock.steady() - began_at)
                thread.read = _WholeRead(began_at, whole_from, began - LATE_SECONDS)

    def note_event(self, message: Message) -> None:
        """Slack may send an event late, so one that is plainly out of date is passed over."""
        with self._lock:
            known = self._keep(message.thread, []).versions.get(message.ts)
            is_late = known and (
                known.message.deleted or known.message.edited_ts > message.edited_ts
            )
            if message.deleted or not is_late:
                was_read = bool(known and known.was_read)
                self._keep(message.thread, [_Version(self._clock.steady(), message, was_read)])

    def latest(self, key: ThreadKey, wanted: Iterable[str], since: float) -> list[Message]:
        """The messages with these `ts` that were seen, or found deleted, since a time of day."""
        found = filter(None, self._versions(key, wanted))
        return [each.message for each in found if self._clock.from_steady(each.seen_at) >= since]

    def age_seconds(self, key: ThreadKey, wanted: Iterable[str]) -> float:
        """How long ago the least recently seen of these messages was seen."""
        found, now = self._versions(key, wanted), self._clock.steady()
        return max((now - each.seen_at if each else math.inf for each in found), default=0)

    def _versions(self, key: ThreadKey, wanted: Iterable[str]) -> list[_Version | None]:
        with self._lock:
            thread = self._threads.get(key, _Thread())
            return [thread.version(key, ts) for ts in wanted]

    def _keep(self, key: ThreadKey, versions: Sequence[_Version]) -> _Thread:
        if key in self._threads:
            self._size -= 1 + len(self._threads[key].versions)
        thread = self._threads.pop(key, _Thread())
        for version in versions:
            known = thread.versions.get(version.message.ts)
            if known is None or known.seen_at <= version.seen_at:
                thread.versions[version.message.ts] = version
        while self._threads and self._size > MESSAGES_KEPT:
            self._size -= 1 + len(self._threads.pop(next(iter(self._threads))).versions)
        self._threads[key] = thread
        self._size += 1 + len(thread.versions)
        return thread
