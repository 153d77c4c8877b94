"""How other threads wake a driver, and how it waits."""

import threading
from collections.abc import Callable

from slack_listener.backoff import Backoff
from slack_listener.errors import Unavailable
from slack_listener.threads.request import Request


class Inbox:
    def __init__(self) -> None:
        self.has_claims = True  # There may be claims that the driver has not read.
        self.known: list[Request] = []  # These claims have been read already.
        self._woken = threading.Event()

    def notice_claim(self) -> None:
        self.has_claims = True
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def wait(self, seconds: float) -> None:
        self._woken.wait(seconds)
        self._woken.clear()

    def persist[T](self, step: Callable[[], T], backoff: Backoff) -> T:
        """Repeat a step through passing faults, for as long as those usually last."""
        while True:
            try:
                return step()
            except Unavailable as fault:
                backoff.failed(fault)
                if backoff.is_spent:
                    raise
            while not backoff.is_due:
                self.wait(backoff.wait_seconds)
