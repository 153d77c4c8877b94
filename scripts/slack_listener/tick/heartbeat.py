"""Telling a monitor that healthy ticks still happen."""

import math
import time
from contextlib import closing

from slack_listener import logs
from slack_listener.errors import Unavailable
from slack_listener.problems import Problems
from slack_listener.transport import Transport

EVERY_SECONDS = 55
TIMEOUT_SECONDS = 5


class Heartbeat:
    def __init__(self, url: str, problems: Problems) -> None:
        self._url = url
        self._problems = problems
        self._due_at = -math.inf

    def ping(self) -> None:
        """At most once a minute, and only if nothing went wrong since it was last due."""
        if time.monotonic() < self._due_at:
            return
        self._due_at = time.monotonic() + EVERY_SECONDS
        was_healthy, self._problems.is_healthy = self._problems.is_healthy, True
        if not (was_healthy and self._url):
            return
        try:
            with closing(Transport()) as transport:
                status = transport.get(self._url, TIMEOUT_SECONDS, limit_bytes=0).status
            if status >= 400:
                raise Unavailable(f"HTTP {status}")
        except Unavailable as fault:
            logs.warning("heartbeat_failed", error=fault)
