"""Schedules, as a source of requests. While none is due, they cost one listing of the store."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from slack_listener import background, logs
from slack_listener.channels import watched
from slack_listener.channels.names import ChannelNames
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.findings import Finding, Setup
from slack_listener.schedules import declared
from slack_listener.schedules.schedule import Ending
from slack_listener.schedules.store import Entry, Schedules
from slack_listener.slack.message import is_direct
from slack_listener.sources.intake import may_ask
from slack_listener.sources.source import Role, Source, SourceKind, Tick
from slack_listener.state.leases import Lease

if TYPE_CHECKING:
    from slack_listener.schedules.keeper import Keeper

LEASE = "schedules"
LOOK_SECONDS = 15  # A schedule that another process has set is noticed within this time.
RETRY_SECONDS = 2
SCAN_LOOK_SECONDS = 0.1


class _Schedules(Source):
    def __init__(self, tick: Tick) -> None:
        self.is_opening = True
        self._tick = tick
        self._store = Schedules(tick.ledger.records)
        self._began_at = tick.clock.steady()
        self._look_at = 0.0
        self._looking: Future[float] | None = None
        self._is_stopping = False

    def step(self, role: Role) -> float:
        now, self._is_stopping = self._tick.clock.steady(), role.is_stopping
        if self._looking and self._looking.done():
            self._look_at = now + self._wait_after(self._looking)
            self._looking, self.is_opening = None, False
        is_wanted = (self.is_opening or role.is_listening) and not role.is_stopping
        if is_wanted and not (self._looking or role.is_bystander) and now >= self._look_at:
            self._looking = background.start_awaited("schedules", self._look)
            self._looking.add_done_callback(lambda _: self._tick.wake())
        self.is_closing = self._looking is not None
        return self._look_at - now if is_wanted and not self._looking else math.inf

    def close(self) -> None:
        self._is_stopping = True

    def _wait_after(self, look: Future[float]) -> float:
        try:
            return look.result()
        except (Unavailable, LeaseLost) as fault:
            logs.warning("schedules_delayed", error=fault)
            return RETRY_SECONDS
        except SetupError as problem:
            self._tick.problems.report(problem)
        except Exception as error:  # A defect here must not end the turns.
            logs.defect("schedules_crashed", error)
        return LOOK_SECONDS

    def _look(self) -> float:
        """Returns the seconds until the next look."""
        tick, entries = self._tick, self._store.entries()
        if not ((entries or declared.has_any(tick.settings)) and self._wait_for_scan()):
            return LOOK_SECONDS
        wanted, now = declared.by_channel(tick.settings, tick.names.tied), tick.clock.cautious()
        differs = declared.missing(wanted, entries) or declared.outdated(wanted, entries)
        if differs or any(self._due_and_abandoned(entries, now)):
            lease = tick.ledger.leases.acquire(LEASE)
            if lease is None:
                return RETRY_SECONDS
            lease.keep_alive()
            try:
                waits = self._keep(self._keeper(lease), wanted if differs else None)
            finally:
                lease.release()
            return min([LOOK_SECONDS, *waits, self._seconds_to_next(self._store.entries(), now)])
        return min(LOOK_SECONDS, self._seconds_to_next(entries, now))

    def _keep(self, keeper: Keeper, wanted: declared.ByChannel | None) -> list[float]:
        if wanted is not None:
            keeper.match_file(wanted)
        now = self._tick.clock.cautious()
        due, abandoned = self._due_and_abandoned(self._store.entries(), now)
        keeper.end(abandoned, Ending.NOWHERE)
        keeper.advance(due, lambda: self._is_stopping)
        return keeper.retry_seconds

    def _due_and_abandoned(
        self, entries: Sequence[Entry], now: float
    ) -> tuple[list[Entry], list[Entry]]:
        """One is abandoned once its channel has gone unread for as long as threads are kept."""
        due = [each for each in entries if each.look_at <= now]
        cutoff = self._tick.clock.agreed() - self._tick.settings.retention_seconds
        away = {each.channel for each in due if not self._can_answer_in(each.channel)}
        return (
            [each for each in due if each.channel not in away],
            [each for each in due if each.channel in away and each.look_at < cutoff],
        )

    def _can_answer_in(self, channel: str) -> bool:
        tick = self._tick
        is_searched = tick.settings.searches and not is_direct(channel)
        is_read = is_searched or channel in tick.scan.channels
        return is_read and tick.names.settings_for(channel).reply_mode != "none"

    def _seconds_to_next(self, entries: Sequence[Entry], after: float) -> float:
        soonest = min((each.look_at for each in entries if each.look_at > after), default=math.inf)
        return max(0, soonest - self._tick.clock.cautious())

    def _wait_for_scan(self) -> bool:
        """The first scan says who the bot is, what the time is, and which channels are read."""
        while not self._tick.has_scanned.wait(SCAN_LOOK_SECONDS):
            if self._is_stopping:
                return False
        return self._tick.intake.is_identified and not self._tick.intake.is_foreign

    def _keeper(self, lease: Lease) -> Keeper:
        from slack_listener.schedules.advancer import Advancer
        from slack_listener.schedules.keeper import Keeper
        from slack_listener.schedules.opener import Opener

        tick, directory = self._tick, self._tick.slack.directory
        began_at = tick.clock.from_steady(self._began_at)
        opener = Opener(
            lease, self._store, tick.slack, tick.clock, began_at, tick.settings.settle_seconds
        )
        advancer = Advancer(
            lease, tick.ledger, opener, directory, tick.clock, tick.problems.mask,
            partial(may_ask, directory, tick.names.settings_for),
            lambda claim: tick.intake.on_request(claim.message, claim),
        )  # fmt: skip
        return Keeper(tick.ledger, advancer, directory, tick.clock, tick.problems)


def _check(setup: Setup) -> Iterator[Finding]:
    from slack_listener.schedules.check import check

    directory = setup.slack.directory
    names = ChannelNames(setup.settings, directory, setup.records, saves=False)
    if declared.has_any(setup.settings):
        watched.resolve(setup.settings, directory, names)  # It learns what each `#name` means.
    is_allowed = partial(may_ask, directory, names.settings_for)
    return check(setup, names.tied, names.settings_for, is_allowed)


SCHEDULES = SourceKind("schedules", _Schedules, check=_check)
