"""Pruning what is finished and old."""

import time
from collections.abc import Iterator

from slack_listener import logs
from slack_listener.agent import folders
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.thread import request_time
from slack_listener.times import HOUR_SECONDS
from slack_listener.turn.services import Services

EVERY_SECONDS = HOUR_SECONDS
LIMIT_SECONDS = 5  # What is left over waits for the next tick.


def prune(services: Services) -> bool:
    """Returns whether it got to the end."""
    stop_at = time.monotonic() + LIMIT_SECONDS
    return all(time.monotonic() < stop_at and not services.is_stopping for _ in _steps(services))


def _steps(services: Services) -> Iterator[None]:
    ledger, now = services.ledger, services.clock.now()
    cutoff = now - services.settings.retention_seconds
    unfinished = ledger.open_claims()
    for key in ledger.thread_keys():
        may_be_old = float(key.ts) < cutoff and key not in unfinished
        if may_be_old and ledger.thread(key).active_at < cutoff:
            _forget(services, key, cutoff)
            yield
    claimed = (request_time(ids[0]) for ids in unfinished.values())
    oldest = min([now, ledger.progress().unread_since(now), *claimed])
    for name in ledger.stale_keys(now, max(oldest, now - services.settings.catch_up_seconds)):
        ledger.records.delete(name)
        yield
    for name in ledger.leases.names() - {str(key) for key in unfinished}:
        if ":" in name and (left_behind := ledger.hold(ThreadKey.parse(name))):
            left_behind.release()


def _forget(services: Services, key: ThreadKey, cutoff: float) -> None:
    ledger = services.ledger
    if lease := ledger.hold(key):
        try:
            if (thread := ledger.thread(key)).active_at < cutoff and not ledger.claims(key):
                folders.remove(folders.ThreadFolder(services.settings.state_dir, key).root)
                ledger.forget(thread, lease)
                logs.info("pruned", thread=key)
        finally:
            lease.release()
