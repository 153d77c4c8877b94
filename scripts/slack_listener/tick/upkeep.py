"""Pruning what is finished and old. Age is judged by a time on which both clocks agree."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from slack_listener import logs
from slack_listener.agent import folders
from slack_listener.agent.interface import Backend
from slack_listener.clock import Clock
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.schedules.store import Schedules
from slack_listener.settings import Settings
from slack_listener.shutdown import Shutdown
from slack_listener.sources.polling import parking
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.state.presence import Presence
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import request_time
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS

EVERY_SECONDS = HOUR_SECONDS
LIMIT_SECONDS = 5  # What is left over waits for the next tick.

type Step = Callable[[], None]


@dataclass
class Upkeep:
    ledger: Ledger
    backend: Backend
    presence: Presence
    settings: Settings
    clock: Clock
    shutdown: Shutdown

    def prune_if_due(self, scan: ScanState) -> None:
        now = self.clock.now()
        if abs(now - scan.pruned_at) > EVERY_SECONDS and self.prune(scan):
            scan.pruned_at = now

    def prune(self, scan: ScanState) -> bool:
        """Returns whether it got to the end. What cannot be removed holds up nothing else."""
        stop_at = time.monotonic() + LIMIT_SECONDS
        for step in self._steps(scan):
            try:
                step()
            except (Unavailable, SetupError, LeaseLost, OSError) as error:
                logs.warning("not_pruned", error=error)
            if time.monotonic() > stop_at or self.shutdown.has_begun:
                return False
        return True

    def _steps(self, scan: ScanState) -> Iterator[Step]:
        ledger, now = self.ledger, self.clock.agreed()
        cutoff = now - self.settings.retention_seconds
        # These go first, as a record that is left in many pages is slow to read.
        yield from ledger.usage.upkeep(now)
        yield from ledger.audit.upkeep(now - self.settings.audit_days * DAY_SECONDS)
        unfinished, recorded = ledger.open_claims(), ledger.thread_keys()
        for key in recorded:
            if float(key.ts) < cutoff and key not in unfinished:
                yield partial(self._forget, key, cutoff)
        claimed = (request_time(ids[0]) for ids in unfinished.values())
        backlog_since = max(
            min([now, scan.unread_since(now), *claimed]), now - self.settings.catch_up_seconds
        )
        for name in (
            *ledger.stale_keys(now, backlog_since),
            *Schedules(ledger.records).stale_keys(now),
            *parking.stale_keys(ledger.records, scan, now),
        ):
            yield partial(ledger.records.delete, name)
        for name in ledger.leases.names() - {str(key) for key in unfinished}:
            if ":" in name:
                yield partial(self._clear_lease, ThreadKey.parse(name))
        yield partial(self.presence.forget_dead, now - 2 * HOUR_SECONDS)
        kept = {*recorded, *unfinished}
        yield partial(self._remove_orphans, kept, cutoff)
        yield partial(
            self.backend.prune,
            [*scan.channels, *scan.absent],
            kept,
            self.settings.retention_seconds,
        )

    def _forget(self, key: ThreadKey, cutoff: float) -> None:
        ledger = self.ledger
        lease = ledger.hold(key) if ledger.thread(key).active_at < cutoff else None
        if lease is None:
            return
        try:
            thread = ledger.thread(key)
            if thread.active_at < cutoff and not ledger.claims(key):
                if thread.conversation:
                    self.backend.forget(key, thread.conversation)
                folders.remove(folders.ThreadFolder(self.settings.state_dir, key).root)
                ledger.forget(thread, lease)
                logs.info("pruned", thread=key)
        finally:
            lease.release()

    def _clear_lease(self, key: ThreadKey) -> None:
        left_behind = self.ledger.hold(key)
        if left_behind:
            left_behind.release()

    def _remove_orphans(self, kept: set[ThreadKey], cutoff: float) -> None:
        """A thread's folder outlives its record when the state is lost or restored."""
        for folder in (self.settings.state_dir / "threads").glob("*-*"):
            key = ThreadKey(*folder.name.split("-", 1))
            if (
                key not in kept
                and max(each.lstat().st_mtime for each in (folder, *folder.glob("*"))) < cutoff
            ):
                folders.remove(folder)
                logs.info("pruned", thread=key)
