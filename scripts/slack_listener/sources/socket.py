"""Keeping Socket Mode open for just as long as a tick is listening."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from slack_listener.tick.jobs import Chores
from slack_listener.turn.services import Services

if TYPE_CHECKING:
    from slack_listener.slack.socket_mode import Socket

RETRY_SECONDS = 30


class SocketKeeper:
    def __init__(
        self, services: Services, offer: Callable[..., None], revisit: Callable[[], None]
    ) -> None:
        """`offer` takes messages and clicks; `revisit` has the waiting approvals looked at."""
        self._services = services
        self._offer = offer
        self._revisit = revisit
        self._chores = Chores(services)
        self._socket: Socket | None = None

    def keep(self, *, listening: bool) -> None:
        services = self._services
        if listening and services.settings.app_token:
            if self._socket is None:
                self._chores.start("socket", self._open, RETRY_SECONDS)
        elif socket := self._socket:
            self._socket = None
            threading.Thread(target=socket.close, daemon=True).start()  # It takes seconds.
        if (is_up := bool(self._socket and self._socket.is_connected)) != services.buttons_work:
            services.buttons_work = is_up
            self._revisit()

    def _open(self) -> None:
        from slack_listener.slack.socket_mode import Socket  # Idle ticks need none of it.

        client, token = self._services.slack.client, self._services.settings.app_token
        self._socket = Socket(client, token, self._offer, self._offer, self._revisit)
