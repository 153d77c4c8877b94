"""Keeping the scan state small, however many threads are followed.

Every tick reads that state whole. So past a few hundred, the threads that need a call least soon
are parked in batches, and a batch is fetched when its turn comes. A batch is never rewritten, so
any copy of the scan state is still safe to resume from.

A parked thread is not looked up when it gets a reply. It is given a second cursor, which starts
at its channel's, and the two are merged when they meet.
"""

import uuid
from collections.abc import Callable, Container, Iterator

from slack_listener.sources.polling.cursors import Batch, ScanState, ThreadCursor
from slack_listener.state.records import Records
from slack_listener.times import HOUR_SECONDS

AT_HAND = 400
BATCH_THREADS = 200
PREFIX = "waiting:"  # It sorts after the keys that a tick lists.


class Parking:
    def __init__(self, records: Records, scan: ScanState, due_at: Callable[[str], float]) -> None:
        self._records = records
        self._scan = scan
        self._due_at = due_at

    def fetch_due(self, now: float, reads_per_minute: int) -> bool:
        """Fetch the batches that the next minute's reads call for. It returns whether any were."""
        scan, has_fetched = self._scan, False
        for _ in range(1 + reads_per_minute // BATCH_THREADS):
            key = min(scan.parked, key=lambda each: scan.parked[each].due_at, default=None)
            if key is None or scan.parked[key].due_at > now:
                break
            sooner = sum(0 < self._due_at(each) <= scan.parked[key].due_at for each in scan.threads)
            if sooner >= reads_per_minute:
                break
            for thread, cursor in _read(self._records, key).items():
                kept = scan.threads.setdefault(thread, cursor)
                kept.followed_until = max(kept.followed_until, cursor.followed_until)
            del scan.parked[key]
            scan.unparked[key], has_fetched = now, True
        return has_fetched

    def park_surplus(self, now: float, being_read: Container[str]) -> None:
        scan = self._scan
        if len(scan.threads) < AT_HAND + BATCH_THREADS:
            return
        due = sorted((self._due_at(key), key) for key in scan.threads if key not in being_read)
        due = [each for each in due if each[0]]
        while len(scan.threads) >= AT_HAND + BATCH_THREADS and len(due) >= BATCH_THREADS:
            batch, key = due[-BATCH_THREADS:], f"{PREFIX}{now:.0f}:{uuid.uuid4().hex[:8]}"
            self._records.put(key, {thread: scan.threads[thread] for _, thread in batch})
            scan.parked[key] = Batch(batch[0][0], len(batch))
            for _, thread in batch:
                del scan.threads[thread]
            del due[-BATCH_THREADS:]

    def forget_unparked(self, now: float) -> None:
        """A batch is kept for a while, as an overlapping tick's state may still name it."""
        old = [key for key, at in self._scan.unparked.items() if now - at > HOUR_SECONDS]
        for key in old:
            del self._scan.unparked[key]


def all_threads(records: Records, scan: ScanState) -> dict[str, ThreadCursor]:
    """This reads every batch, so it is for the operator's verbs and not for a tick."""
    parked = {thread: each for key in scan.parked for thread, each in _read(records, key).items()}
    return parked | scan.threads


def stale_keys(records: Records, scan: ScanState, now: float) -> Iterator[str]:
    """Batches that the state no longer names. A new one may belong to a state not yet saved."""
    for key in records.keys(PREFIX):
        is_named = key in scan.parked or key in scan.unparked
        if not is_named and now - float(key.split(":")[1]) > HOUR_SECONDS:
            yield key


def _read(records: Records, key: str) -> dict[str, ThreadCursor]:
    return records.get(key, dict[str, ThreadCursor]) or {}
