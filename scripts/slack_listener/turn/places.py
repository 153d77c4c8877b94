"""Places for running turns, shared fairly among those who ask."""

import threading
from collections import Counter
from collections.abc import Callable

from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import BOTS, Request


class Places:
    """People go before bots, then whoever has the fewest turns running, then the channel that has.

    A turn can last half an hour, so the last quarter is kept for people who have none running.
    """

    def __init__(self, count: int, on_change: Callable[[], None] = lambda: None) -> None:
        # These threads have had a place since the dispatcher last started their drivers.
        self.granted: set[ThreadKey] = set()
        self._count = count
        self._on_change = on_change
        self._running: dict[ThreadKey, Request] = {}
        self._waiting: dict[ThreadKey, Request] = {}
        self._lock = threading.Lock()

    @property
    def in_demand(self) -> bool:
        return bool(self._running or self._waiting)

    def is_running(self, thread: ThreadKey) -> bool:
        return thread in self._running

    def is_waiting(self, thread: ThreadKey) -> bool:
        return thread in self._waiting

    def take(self, thread: ThreadKey, lead: Request) -> bool:
        """If it cannot have a place yet, the thread waits in line until it takes one or leaves."""
        with self._lock:
            self._waiting[thread] = lead
            if thread not in self._next():
                return False
            self._running[thread] = self._waiting.pop(thread)
            self.granted.add(thread)
        self._on_change()
        return True

    def leave(self, thread: ThreadKey) -> None:
        with self._lock:
            had_one = self._running.pop(thread, None) or self._waiting.pop(thread, None)
        if had_one:
            self._on_change()

    def next_in_line(self) -> list[ThreadKey]:
        """Those that would get a place if they asked now."""
        with self._lock:
            return self._next()

    def _next(self) -> list[ThreadKey]:
        askers = Counter(each.asker for each in self._running.values())
        channels = Counter(each.channel for each in self._running)

        def rank(thread: ThreadKey) -> tuple[bool, int, int, float]:
            lead = self._waiting[thread]
            return lead.asker == BOTS, askers[lead.asker], channels[thread.channel], lead.at

        chosen: list[ThreadKey] = []
        for free in range(self._count - len(self._running), 0, -1):
            thread = min(
                (each for each in self._waiting if each not in chosen), key=rank, default=None
            )
            if thread is None:
                break
            asker = self._waiting[thread].asker
            if free <= self._count // 4 and (asker == BOTS or askers[asker]):
                break
            chosen.append(thread)
            askers[asker] += 1
            channels[thread.channel] += 1
        return chosen
