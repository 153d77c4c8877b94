"""Slack's rate limits, as sliding windows with no burst allowance beyond them."""

import math
from collections import defaultdict, deque
from typing import NamedTuple

from .loopback import Json
from .methods import METHODS
from .workspace import Workspace

CAPPED_METHODS = ("conversations.history", "conversations.replies")
POST_BURST = 5


class Window(NamedTuple):
    name: str
    calls: int
    seconds: int


class RateLimiter:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._admitted: defaultdict[Window, deque[float]] = defaultdict(deque)

    def admit(self, method: str, args: Json) -> int:
        """Count a call and return 0, or return the seconds to wait. Refused calls cost nothing."""
        now = self._workspace.now()
        windows = self._windows(method, args)
        wait_seconds = max((self._wait_seconds(window, now) for window in windows), default=0)
        if not wait_seconds:
            for window in windows:
                self._admitted[window].append(now)
        return wait_seconds

    def _windows(self, method: str, args: Json) -> list[Window]:
        if self._workspace.capped and method in CAPPED_METHODS:
            return [Window(method, 1, 60)]
        if not self._workspace.rate_limits:
            return []
        windows = [Window(method, METHODS[method].per_minute, 60)]
        if method == "chat.postMessage":
            windows.append(Window(f"{method} {args.get('channel')}", POST_BURST, POST_BURST))
        return windows

    def _wait_seconds(self, window: Window, now: float) -> int:
        admitted = self._admitted[window]
        while admitted and admitted[0] + window.seconds <= now:
            admitted.popleft()
        return math.ceil(admitted[0] + window.seconds - now) if len(admitted) >= window.calls else 0
