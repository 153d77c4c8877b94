"""Socket Mode, which is open while a tick is listening, and until its successor has it open."""

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from slack_listener import background
from slack_listener.findings import Finding, Setup, ok
from slack_listener.jobs import BackgroundJobs
from slack_listener.sources.source import Role, Source, SourceKind, Tick

if TYPE_CHECKING:
    from slack_listener.slack.socket_mode import Socket

RETRY_SECONDS = 30
OVERLAP_SECONDS = 2


class _SocketMode(Source):
    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._jobs = BackgroundJobs(tick.problems)
        self._socket: Socket | None = None
        self._is_wanted = False
        self._close_at = 0.0
        # Buttons stay on a question from one tick to the next, unless no socket comes after all.
        self._is_expected = bool(tick.settings.app_token) and tick.settings.listen_seconds != 0
        self._show_buttons(self._is_expected)

    def step(self, role: Role) -> float:
        if role.is_listening and self._tick.settings.app_token:
            self._is_wanted, self.is_closing = True, False
            self._close_at = time.monotonic() + OVERLAP_SECONDS
            if self._socket is None:
                self._jobs.start("socket", self._open, RETRY_SECONDS)
            self._show_buttons(self._socket.is_connected if self._socket else self._is_expected)
        elif self._is_wanted:
            self.is_closing = not role.is_stopping and time.monotonic() < self._close_at
            if not self.is_closing:
                self.close()
                self._show_buttons(self._tick.is_anyone_listening())
        return math.inf

    def close(self) -> None:
        socket, self._socket, self._is_wanted = self._socket, None, False
        if socket:
            background.start("socket", socket.close)  # Closing takes seconds.

    def _show_buttons(self, are_wanted: bool) -> None:
        tick = self._tick
        if are_wanted != tick.clicks_arrive.is_set():
            (tick.clicks_arrive.set if are_wanted else tick.clicks_arrive.clear)()
            tick.revisit()

    def _open(self) -> None:
        from slack_listener.slack.socket_mode import Socket  # A tick without a token needs none.

        tick, settings = self._tick, self._tick.settings
        try:
            self._socket = Socket(
                tick.slack.client, settings.app_token,
                tick.offer_event, tick.offer_event, tick.offer_reaction,
                most_connections=2 if settings.listen_seconds is None else 1,
            )  # fmt: skip
        finally:
            self._is_expected = False
            tick.wake()
        if not self._is_wanted:
            self.close()


def _check(setup: Setup) -> Iterator[Finding]:
    if setup.settings.app_token:
        setup.slack.client.call("apps.connections.open", token="app_token")
        yield ok("token", "Slack accepts SLACK_APP_TOKEN")


SOCKET_MODE = SourceKind("Socket Mode", _SocketMode, check=_check)
