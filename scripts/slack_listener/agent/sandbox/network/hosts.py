"""Reporting the hosts that a sandbox tries, within a bound."""

import threading
from collections.abc import Callable

HOSTS_REPORTED = 200  # The bound holds for those reached, and again for those refused.
FURTHER_HOSTS = "(further hosts)"


class HostReports:
    """Each host is reported once. Refusals are counted apart, so they hide no host that is reached.

    Past the bound, one last report names `FURTHER_HOSTS`.
    """

    def __init__(self, report: Callable[[str, bool], object]) -> None:
        self._report = report
        self._reported: dict[bool, set[str]] = {True: set(), False: set()}
        self._lock = threading.Lock()

    def add(self, host: str, *, is_allowed: bool) -> None:
        with self._lock:
            reported = self._reported[is_allowed]
            if host in reported or FURTHER_HOSTS in reported:
                return
            name = host if len(reported) < HOSTS_REPORTED else FURTHER_HOSTS
            reported.add(name)
        self._report(name, is_allowed)
