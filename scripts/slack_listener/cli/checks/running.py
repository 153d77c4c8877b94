"""Running checks side by side, each within its time, and reporting them in a fixed order."""

import math
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from slack_listener import background
from slack_listener.findings import Finding, fail, guarded
from slack_listener.threads.wording import duration

USUAL_SECONDS = 60
PATIENCE_SECONDS = 5
OWN_LIMIT = math.inf  # For a check that waits its turn, and then keeps to a limit of its own.


class Task(NamedTuple):
    name: str
    run: Callable[[], Iterable[Finding]]
    seconds: float = USUAL_SECONDS


def start(
    tasks: Iterable[Task], on_wait: Callable[[str], object] = lambda name: None
) -> Iterator[Finding]:
    """All have begun when this returns. `on_wait` is told of one that keeps the reader waiting."""
    running = [_Running(each) for each in tasks]
    return (finding for each in running for finding in each.findings(on_wait))


class _Running:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._give_up_at = time.monotonic() + task.seconds
        self._found: queue.SimpleQueue[Finding | None] = queue.SimpleQueue()
        background.start(task.name, self._run, on_failure=self._crashed)

    def findings(self, on_wait: Callable[[str], object]) -> Iterator[Finding]:
        """What it found before its time ran out is kept."""
        name, is_announced = self._task.name, False
        while True:
            left_seconds = max(0, self._give_up_at - time.monotonic())
            with suppress(queue.Empty):
                finding = self._found.get(timeout=min(left_seconds, PATIENCE_SECONDS))
                if finding is None:
                    return
                yield finding
                continue
            if left_seconds <= PATIENCE_SECONDS:
                limit = duration(self._task.seconds)
                yield fail(name, f"The check of {name} did not end in {limit}. Check the network.")
                return
            if not is_announced:
                on_wait(name)
                is_announced = True

    def _run(self) -> None:
        for finding in guarded(self._task.name, self._lazily()):
            self._found.put(finding)
        self._found.put(None)

    def _lazily(self) -> Iterator[Finding]:
        """An error must arise inside `guarded`, even from a check that is no generator."""
        yield from self._task.run()

    def _crashed(self, error: Exception) -> None:
        self._found.put(fail(self._task.name, f"The check broke: {error!r}. Please report it."))
        self._found.put(None)
