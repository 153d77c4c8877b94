"""Slow side jobs that recur. Whoever starts one carries on without it."""

import math
import time
from collections.abc import Callable

from slack_listener import background, logs
from slack_listener.errors import SetupError
from slack_listener.problems import Problems


class BackgroundJobs:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._due_at: dict[str, float] = {}

    def start(self, name: str, work: Callable[[], object], rest_seconds: float) -> None:
        """Start it, unless it is running or ended less than `rest_seconds` ago."""
        if time.monotonic() < self._due_at.get(name, -math.inf):
            return

        def rest(_: object) -> None:
            self._due_at[name] = time.monotonic() + rest_seconds

        def report(error: Exception) -> None:
            if isinstance(error, SetupError):
                self._problems.report(error)
            else:
                logs.warning("job_failed", job=name, error=repr(error))

        self._due_at[name] = math.inf
        background.start(name, work, on_failure=report).add_done_callback(rest)
