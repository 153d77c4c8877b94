"""When to try again, for work that is retried from a loop with other things to attend to."""

from collections.abc import Callable

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from slack_listener.errors import Unavailable

TRIES = 5
LONGEST_WAIT_SECONDS = 65  # This covers Slack's longest usual Retry-After.
LATER_SECONDS = 30

# A holder that has lost its lease cannot leave a note for a later tick, so it must try again now.
persistently = Retrying(
    retry=retry_if_exception_type(Unavailable),
    stop=stop_after_attempt(TRIES),
    wait=wait_exponential(0.25),
    reraise=True,
)


class Backoff:
    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self.reset()

    def reset(self) -> None:
        self._failures = 0.0
        self._due_at = 0.0

    def failed(self, error: Exception) -> None:
        if isinstance(error, Unavailable) and error.retry_seconds:
            self._failures += 0.1  # Being told when to come back is hardly a failure.
            wait = max(error.retry_seconds, 0.05)
        else:
            # A refusal will not mend itself in seconds.
            self._failures += 1 if isinstance(error, Unavailable) else TRIES
            wait = 0.25 * 2**self._failures if self._failures < TRIES else LATER_SECONDS
        self._due_at = self._steady() + wait

    @property
    def wait_seconds(self) -> float:
        return max(0.0, self._due_at - self._steady())

    @property
    def is_due(self) -> bool:
        return not self.wait_seconds

    @property
    def is_spent(self) -> bool:
        """Whether to leave the next try to a later look, or a later tick."""
        return self._failures >= TRIES or self.wait_seconds > LONGEST_WAIT_SECONDS
