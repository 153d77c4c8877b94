"""The two leases that keep ticks out of each other's way. They save calls; claims give safety.

`listen`: its holder takes on new threads, so later ticks stand by.
`scan`: its holder reads Slack steadily, for every tick that has turns running.
"""

import time

from slack_listener.state.leases import Lease, Leases

LISTEN, SCAN = "listen", "scan"
RETRY_SECONDS = 0.5


class RoleLease:
    def __init__(self, leases: Leases, name: str) -> None:
        self._leases = leases
        self._name = name
        self._lease: Lease | None = None
        self._retry_at = 0.0

    def hold(self, wanted: bool) -> bool:
        """Take it or give it up, and return whether it is now ours."""
        if self._lease and not (wanted and self._lease.is_live):
            self._lease.release()
            self._lease = None
        if wanted and self._lease is None and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._lease = self._leases.acquire(self._name)
            if self._lease:
                self._lease.keep_alive()
        return self._lease is not None
