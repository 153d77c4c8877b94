"""Faults that a test has asked for, and what each looks like on the wire."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .loopback import HttpResponse, Json


class Outcome(NamedTuple):
    response: HttpResponse | None  # None drops the connection
    error: str | None = None


@dataclass(frozen=True)
class Fault:
    name: str
    retry_after_seconds: int = 1
    response: HttpResponse | None = None

    @property
    def takes_effect(self) -> bool:
        """Whether Slack does the work before failing."""
        return self.name in ("drop_after", "500_after")

    def outcome(self) -> Outcome:
        match self.name:
            case "response":
                return Outcome(self.response, self.name)
            case "drop" | "drop_after":
                return Outcome(None, self.name)
            case "503":
                return Outcome(HttpResponse(503, b"<html>Service Unavailable</html>"), self.name)
            case "429":
                headers = {"Retry-After": str(self.retry_after_seconds)}
                return refused("ratelimited", status=429, headers=headers)
            case "500_after":
                return refused("internal_error", status=500)
            case code:
                return refused(code)


def refused(code: str, status: int = 200, headers: dict[str, str] | None = None) -> Outcome:
    return Outcome(HttpResponse.json({"ok": False, "error": code}, status, headers), code)


@dataclass
class Rule:
    method: str
    fault: Fault
    times: int | None
    when: Callable[[Json], object] | None

    def matches(self, method: str, args: Json) -> bool:
        wanted = self.times != 0 and self.method in (method, "*")
        return wanted and (self.when is None or bool(self.when(args)))


class FaultPlan:
    """Rules are tried in the order they were added; the first to match is spent."""

    def __init__(self, lock: threading.RLock) -> None:
        self.rules: list[Rule] = []
        self._lock = lock

    def take(self, method: str, args: Json) -> Fault | None:
        with self._lock:
            rule = next((rule for rule in self.rules if rule.matches(method, args)), None)
            if rule is None:
                return None
            if rule.times is not None:
                rule.times -= 1
            return rule.fault
