"""A tick's life: scan once, and if there is work, stay and listen."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from slack_listener import logs
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling.scanner import Scanner
from slack_listener.sources.socket import SocketKeeper
from slack_listener.threads.ledger import Header
from slack_listener.tick import heartbeat, upkeep
from slack_listener.tick.dispatcher import Crew
from slack_listener.tick.jobs import Chores
from slack_listener.tick.roles import Duty
from slack_listener.turn.services import Services

LINGER_SECONDS = 300
BEAT_SECONDS = 0.025
SAVE_SECONDS = 5
PAUSE_LOOK_SECONDS = 5
PAUSE_GRACE_SECONDS = 10


def run(services: Services, pushed: Sequence[Message] = ()) -> None:
    header = services.ledger.header()
    if header.paused:
        logs.info("paused")
    else:
        _Tick(services, header, pushed).run()
    heartbeat.ping(services)


class _Tick:
    def __init__(self, services: Services, header: Header, pushed: Sequence[Message]) -> None:
        self._services = services
        self._settings = services.settings
        self._pushed = list(pushed)
        self._woken = threading.Event()
        self._intake = Intake(services.slack, services.ledger, services.clock)
        self._intake.on_request = self._on_request
        self._scanner = Scanner(services, self._intake, header, self._woken.set)
        self._crew = Crew(services, self._scanner, self._woken.set)
        self._listen = Duty(services.ledger.leases, "listen")
        self._scan = Duty(services.ledger.leases, "scan")
        self._socket = SocketKeeper(services, self._offer, self._crew.revisit)
        self._chores = Chores(services)
        self._started = self._save_at = self._look_for_pause_at = time.monotonic()
        self._request_at = 0.0
        self._stamp = self._settings_stamp()
        self._has_scanned_on = False

    def run(self) -> None:
        try:
            if self._listen.is_taken:
                self._offer_pushed()  # The listening tick will find the claims.
            else:
                self._work()
        finally:
            self._scanner.close()

    def _work(self) -> None:
        try:
            while self._beat():
                self._woken.wait(BEAT_SECONDS)
                self._woken.clear()
            if self._scanner.is_identified:
                try:
                    self._prune()
                finally:
                    self._scanner.save(listened=self._has_scanned_on)
        except BaseException:
            self._wind_down()
            raise
        finally:
            self._socket.keep(listening=False)
            self._listen.hold(False)
            self._scan.hold(False)

    def _beat(self) -> bool:
        """Returns whether to carry on."""
        services, scanner = self._services, self._scanner
        was_opening = scanner.is_opening and not services.is_stopping
        try:
            listening = self._listen.hold(self._wants_to_listen())
            scanning = self._scan.hold(
                not services.is_stopping and (listening or services.slots.in_demand)
            )
            if not services.is_stopping:
                scanner.step(listening=scanning, may_listen=listening)
            if scanner.is_identified:
                if not scanner.is_opening:
                    self._offer_pushed()
                self._socket.keep(listening=listening)
                self._crew.step(accepting=listening or was_opening)
            if scanning and not scanner.is_opening:
                self._keep_house()
        except Unavailable as fault:
            if not services.slots.in_demand and self._settings.listen_seconds != math.inf:
                raise
            logs.warning("store_unavailable", error=fault)
            time.sleep(1)
            return True
        if not scanner.is_identified:
            return scanner.is_opening and not services.is_stopping
        return listening or was_opening or not self._crew.is_idle

    def _wants_to_listen(self) -> bool:
        services, seconds = self._services, self._settings.listen_seconds
        if services.is_stopping or not self._scanner.is_identified:
            return False
        if seconds is not None:
            return time.monotonic() - self._started < seconds
        if self._settings_stamp() != self._stamp:
            return False  # Make way for a tick that has read them anew.
        quiet_seconds = services.clock.now() - max(self._request_at, services.turn_at)
        return services.slots.in_demand or quiet_seconds < LINGER_SECONDS

    def _settings_stamp(self) -> list[int]:
        files = (self._settings.env_file, self._settings.config_file)
        return [each.stat().st_mtime_ns for each in files if each and each.exists()]

    def _on_request(self, message: Message, is_new: bool) -> None:
        self._scanner.follow(message.thread, message.at, active=is_new)
        if is_new:
            self._request_at = self._services.clock.now()
            self._crew.notice_claims()

    def _offer_pushed(self) -> None:
        while self._pushed:
            self._scanner.identify()
            with suppress(Refused):  # The poll meets the same refusal, and reports it.
                self._offer(self._pushed.pop(0))

    def _offer(self, message: Message, clicked_action: str = "") -> None:
        """An event outside what a poll reads, such as an edit to an old message, is dropped."""
        cursor = self._scanner.progress.channels.get(message.channel)
        if clicked_action or (cursor and message.at >= cursor.floor):
            self._intake.offer(message, clicked_action)

    def _keep_house(self) -> None:
        services, now = self._services, time.monotonic()
        if now >= self._save_at:
            self._has_scanned_on, self._save_at = True, now + SAVE_SECONDS
            self._scanner.save(listened=True)
            # With very many threads a save is slow, and an older copy is safe to resume from.
            self._save_at += min(50 * (time.monotonic() - now), 60)
        if now >= self._look_for_pause_at:
            self._look_for_pause_at = now + PAUSE_LOOK_SECONDS
            if services.ledger.header().paused:
                services.gone_by = time.time() + PAUSE_GRACE_SECONDS
        if now - self._started > 60:  # The first minute is for the work in hand.
            self._chores.start("heartbeat", partial(heartbeat.ping, services), rest_seconds=5)
            self._chores.start("prune", self._prune, rest_seconds=60)

    def _prune(self) -> None:
        progress, now = self._scanner.progress, self._services.clock.now()
        if abs(now - progress.pruned_at) > upkeep.EVERY_SECONDS and upkeep.prune(self._services):
            progress.pruned_at = now

    def _wind_down(self) -> None:
        """The loop failed. Give the running turns a moment to let go in good order."""
        services = self._services
        services.gone_by = services.gone_by or time.time() + PAUSE_GRACE_SECONDS
        while not self._crew.is_idle and time.time() < services.gone_by + 2:
            time.sleep(BEAT_SECONDS)
