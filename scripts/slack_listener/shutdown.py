"""A tick's orderly end: first its turns are asked to pause, and at a deadline they are cut off."""

import math
import time


class Shutdown:
    def __init__(self) -> None:
        self._stop_deadline = math.inf

    def begin(self, grace_seconds: float) -> None:
        """It may be begun again with less grace, never with more. A signal handler may call it."""
        self._stop_deadline = min(self._stop_deadline, time.monotonic() + grace_seconds)

    def call_off(self) -> None:
        self._stop_deadline = math.inf

    @property
    def has_begun(self) -> bool:
        return self._stop_deadline < math.inf

    @property
    def overdue_seconds(self) -> float:
        """It is negative until the deadline."""
        return time.monotonic() - self._stop_deadline

    @property
    def is_overdue(self) -> bool:
        return self.overdue_seconds > 0
