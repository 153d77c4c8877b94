"""Socket Mode, which is open for just as long as a tick is listening."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from slack_listener import background
from slack_listener.findings import Finding, Setup, ok
from slack_listener.jobs import BackgroundJobs
from slack_listener.sources.source import Role, Source, SourceKind, Tick

if TYPE_CHECKING:
    from slack_listener.slack.socket_mode import Socket

RETRY_SECONDS = 30


class _SocketMode(Source):
    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._jobs = BackgroundJobs(tick.problems)
        self._socket: Socket | None = None
        self._is_wanted = False

    def step(self, role: Role) -> float:
        tick = self._tick
        self._is_wanted = role.is_listening and bool(tick.settings.app_token)
        if not self._is_wanted:
            self.close()
        elif self._socket is None:
            self._jobs.start("socket", self._open, RETRY_SECONDS)
        is_up = bool(self._socket and self._socket.is_connected)
        if is_up != tick.clicks_arrive.is_set():
            (tick.clicks_arrive.set if is_up else tick.clicks_arrive.clear)()
            tick.revisit()
        return math.inf

    def close(self) -> None:
        socket, self._socket, self._is_wanted = self._socket, None, False
        if socket:
            background.start("socket", socket.close)  # Closing takes seconds.

    def _open(self) -> None:
        from slack_listener.slack.socket_mode import Socket  # A tick without a token needs none.

        tick, token = self._tick, self._tick.settings.app_token
        self._socket = Socket(
            tick.slack.client, token, tick.offer_event, tick.offer_event, tick.revisit
        )
        if not self._is_wanted:
            self.close()
        tick.wake()


def _check(setup: Setup) -> Iterator[Finding]:
    if setup.settings.app_token:
        setup.slack.client.call("apps.connections.open", token="app_token")
        yield ok("token", "Slack accepts SLACK_APP_TOKEN")


SOCKET_MODE = SourceKind("Socket Mode", _SocketMode, check=_check)
