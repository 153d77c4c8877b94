"""A tick at work: it scans once, listens for as long as it is to, and sees its turns through."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from slack_listener import logs
from slack_listener.errors import SetupError, Unavailable
from slack_listener.jobs import BackgroundJobs
from slack_listener.slack.message import Message
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.sources.source import Role, Tick
from slack_listener.sources.table import SOURCES
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Header
from slack_listener.threads.request import Request
from slack_listener.tick.dispatcher import Dispatcher
from slack_listener.tick.roles import LISTEN, SCAN, RoleLease
from slack_listener.tick.wiring import Parts
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.places import Places

if TYPE_CHECKING:
    from slack_listener.turn.wiring import Drivers

LINGER_SECONDS = 300
SETTLED_SECONDS = 30  # Until then, a tick attends only to the work in hand.
LONGEST_REST_SECONDS = 0.5
CHANGE_LOOK_SECONDS = 3
PAUSE_GRACE_SECONDS = 10
LETTING_GO_SECONDS = 2  # After the deadline, drivers have this long to save and release.


class Loop:
    def __init__(
        self, parts: Parts, header: Header, pushed: Sequence[dict[str, Any]], listen_until: float
    ) -> None:
        """`listen_until` is by the steady clock."""
        ledger = parts.ledger
        self._listen_until = listen_until
        self._parts = parts
        self._shutdown = parts.shutdown
        self._woken = threading.Event()
        self._began_at = parts.clock.steady()
        self._busy_at = -math.inf
        self._drivers_lock = threading.Lock()
        self._places = Places(parts.settings.max_parallel, self._woken.set)
        self._dispatcher = Dispatcher(
            ledger, self._places, self._drive, self._follow, parts.problems, self._woken.set
        )
        self._intake = Intake(parts.slack, ledger, parts.clock, parts.names.settings_for)
        self._intake.on_request = self._on_request
        self._scan = ScanState.load(ledger.records)
        tick = Tick(
            parts.settings, parts.slack, ledger, parts.names, parts.clock, parts.problems,
            self._intake, partial(self._intake.identify, header), self._scan, pushed,
            parts.clicks_arrive, self._dispatcher.revisit, self._woken.set,
            partial(ledger.leases.is_held, LISTEN),
        )  # fmt: skip
        self._sources = [kind.open(tick) for kind in SOURCES]
        self._listen_lease = RoleLease(ledger.leases, LISTEN)
        self._scan_lease = RoleLease(ledger.leases, SCAN)
        self._jobs = BackgroundJobs(parts.problems)

    def claim_only(self) -> None:
        """Another tick is listening, and will find whatever the sources claim."""
        for source in self._sources:
            source.step(Role(is_bystander=True))

    def run(self) -> None:
        try:
            while (rest_seconds := self._step_despite_faults()) is not None:
                self._woken.wait(min(rest_seconds, LONGEST_REST_SECONDS))
                self._woken.clear()
            if self._intake.is_identified:
                self._parts.upkeep.prune_if_due(self._scan)
        except BaseException:
            self._wind_down()
            raise
        finally:
            self._close()

    def _step_despite_faults(self) -> float | None:
        """Returns how long to rest, or None if the tick is over."""
        try:
            return self._step()
        except Unavailable as fault:
            is_to_listen = self._parts.clock.steady() < self._listen_until
            if not (self._places.in_demand or is_to_listen) or self._shutdown.is_overdue:
                raise
            logs.warning("store_unavailable", error=fault)
            time.sleep(1)
            return 0

    def _step(self) -> float | None:
        is_stopping = self._shutdown.has_begun
        was_opening = not is_stopping and any(each.is_opening for each in self._sources)
        is_listening = self._listen_lease.hold(self._wants_to_listen())
        is_scanning = self._scan_lease.hold(
            not is_stopping and (is_listening or self._places.in_demand)
        )
        role = Role(is_listening, is_scanning, is_stopping=is_stopping)
        rests = [source.step(role) for source in self._sources]
        is_opening = not is_stopping and any(each.is_opening for each in self._sources)
        if not self._intake.is_identified:
            return min(rests) if is_opening else None
        if not self._shutdown.is_overdue:
            rests.append(self._dispatcher.step(accepting=is_listening or is_opening or was_opening))
        self._start_chores(is_scanning)
        if self._shutdown.is_overdue:
            is_over = (
                not self._dispatcher.is_driving
                or self._shutdown.overdue_seconds > LETTING_GO_SECONDS
            )
            return None if is_over else min(rests)
        if was_opening and not is_opening:
            return 0  # What the first pass found decides whether the tick stays.
        has_work = not self._dispatcher.is_idle or (self._places.in_demand and not is_stopping)
        is_closing = any(each.is_closing for each in self._sources)
        return min(rests) if is_listening or is_opening or is_closing or has_work else None

    def _wants_to_listen(self) -> bool:
        now = self._parts.clock.steady()
        if self._shutdown.has_begun or not self._intake.is_identified:
            return False
        if self._places.in_demand:
            self._busy_at = now
        # A tick that has had work keeps its loaded agent for the follow-ups.
        lingers = (
            self._parts.settings.listen_seconds is None and now - self._busy_at < LINGER_SECONDS
        )
        return lingers or now < self._listen_until

    def _start_chores(self, is_scanning: bool) -> None:
        parts, age_seconds = self._parts, self._parts.clock.steady() - self._began_at
        if age_seconds > CHANGE_LOOK_SECONDS:
            self._jobs.start("changes", self._look_for_changes, CHANGE_LOOK_SECONDS)
        if is_scanning and age_seconds > SETTLED_SECONDS:
            self._jobs.start("heartbeat", parts.heartbeat.ping, rest_seconds=5)
            self._jobs.start(
                "prune", partial(parts.upkeep.prune_if_due, self._scan), rest_seconds=60
            )

    def _look_for_changes(self) -> None:
        self._parts.make_way_if_replaced()
        try:
            is_paused = self._parts.ledger.header().paused
        except SetupError:  # A newer release has taken over the state.
            self._shutdown.begin(PAUSE_GRACE_SECONDS)
            raise
        if is_paused:
            self._shutdown.begin(PAUSE_GRACE_SECONDS)

    def _on_request(self, message: Message, claim: Request | None) -> None:
        # No conversation begins under a folded alert, so its thread needs no reads of its own.
        if not (claim and claim.decision.investigation):
            self._follow(message.thread, message.at, claim is not None)
        if claim:
            self._busy_at = self._parts.clock.steady()
            self._dispatcher.notice(claim)

    def _follow(self, thread: ThreadKey, request_at: float, is_active: bool) -> None:
        for source in self._sources:
            source.follow(thread, request_at, is_active=is_active)

    def _drive(self, key: ThreadKey, inbox: Inbox) -> float | None:
        with self._drivers_lock:
            drivers = self._drivers
        return drivers.drive(key, inbox)

    @cached_property
    def _drivers(self) -> Drivers:
        return self._parts.drivers(self._places, self._began_at)

    def _wind_down(self) -> None:
        """The loop failed. Give the running turns a moment to let go in good order."""
        self._shutdown.begin(PAUSE_GRACE_SECONDS)
        while self._dispatcher.is_driving and self._shutdown.overdue_seconds < LETTING_GO_SECONDS:
            time.sleep(0.05)

    def _close(self) -> None:
        with ExitStack() as closing:
            for lease in (self._scan_lease, self._listen_lease):
                closing.callback(lease.hold, False)
            for source in self._sources:
                closing.callback(source.close)
