"""Slow side jobs of a listening tick. Polling carries on without any of them."""

import math
import threading
import time
from collections.abc import Callable

from slack_listener import logs
from slack_listener.errors import SetupError
from slack_listener.turn.services import Services


class Chores:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._due_at: dict[str, float] = {}

    def start(self, name: str, work: Callable[[], None], rest_seconds: float) -> None:
        """Unless it is running, or ended less than `rest_seconds` ago."""
        if time.monotonic() >= self._due_at.get(name, -math.inf):
            self._due_at[name] = math.inf
            threading.Thread(target=self._run, args=(name, work, rest_seconds), daemon=True).start()

    def _run(self, name: str, work: Callable[[], None], rest_seconds: float) -> None:
        try:
            work()
        except SetupError as problem:
            self._services.report(problem)
        except Exception as error:
            logs.warning("chore_failed", chore=name, error=repr(error))
        self._due_at[name] = time.monotonic() + rest_seconds
