"""Staying inside one method's calls a minute."""

import threading

from slack_listener.clock import Clock

MARGIN_SECONDS = 0.3  # Calls reach Slack a little unevenly.


class Budget:
    """A sliding window, which is safe whatever bursts Slack allows."""

    def __init__(self, clock: Clock, limit: int, window_seconds: float = 60) -> None:
        self.calls: list[float] = []
        self._clock = clock
        self._limit = limit
        self._window_seconds = window_seconds + MARGIN_SECONDS
        self._lock = threading.RLock()

    def room(self) -> int:
        with self._lock:
            now = self._clock.steady()
            self.calls = [each for each in self.calls if abs(now - each) < self._window_seconds]
            return self._limit - len(self.calls)

    def take(self) -> bool:
        """Count one call, if there is room for it."""
        with self._lock:
            has_room = self.room() > 0
            if has_room:
                self.calls.append(self._clock.steady())
            return has_room

    def wait_seconds(self, ahead: int = 0) -> float:
        """The least time until there is room for a call, if so many others are to go first."""
        with self._lock:
            must_age = ahead + 1 - self.room()
            if must_age <= 0:
                return 0
            if must_age > len(self.calls):
                return self._window_seconds
            return self.calls[must_age - 1] + self._window_seconds - self._clock.steady()
