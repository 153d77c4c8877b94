"""Time-limited ownership, built on create-if-absent alone.

A lease is the key `lease:<name>:<number>`. To take one, create the next number, then look
again: whoever sees another live key backs off, so two can never both carry on.
"""

import math
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from slack_listener import background, logs
from slack_listener.clock import Clock
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.state.presence import Presence
from slack_listener.state.records import Records


class _Term(Struct):
    owner: str
    seconds: float
    expires_at: float
    tick: str = ""  # This is the holder's name in `Presence`.

    def is_live(self, now: float) -> bool:
        # An expiry too far ahead comes from a clock that has since been set back.
        return now < self.expires_at <= now + 2 * self.seconds


class Lease:
    def __init__(self, records: Records, clock: Clock, key: str, term: _Term, until: float) -> None:
        self._records = records
        self._clock = clock
        self._key = key
        self._term = term
        self._until = until  # It is on the steady clock, so that no change of time ends a turn.
        self._checked_at = -math.inf
        self._released = threading.Event()
        self._writing = threading.Lock()

    @property
    def is_live(self) -> bool:
        """It is judged by the clock alone, which costs no call."""
        return self._clock.steady() < self._until

    def check(self) -> None:
        """Raise LeaseLost unless this is still the holder."""
        asked_at, stored = self._clock.steady(), self._records.get(self._key, _Term)
        if stored is None or stored.owner != self._term.owner or not self.is_live:
            self._until = 0
            raise LeaseLost(self._key)
        self._checked_at = asked_at

    def check_unless_within(self, seconds: float) -> None:
        """Call `check`, unless it has passed within so many seconds."""
        if self._clock.steady() - self._checked_at > seconds or not self.is_live:
            self.check()

    def renew(self) -> None:
        with self._writing:
            # It is dated before the check, so that a write that comes late has expired already.
            until = self._clock.steady() + self._term.seconds
            term = replace(self._term, expires_at=self._clock.now() + self._term.seconds)
            self.check()
            self._records.put(self._key, term)
            if not self.is_live:
                raise LeaseLost(self._key)
            self._term, self._until = term, until

    def keep_alive(self) -> None:
        """Renew in the background until released or lost."""
        background.start("lease", self._renew_forever)

    def release(self) -> None:
        self._released.set()
        with self._writing, suppress(LeaseLost, Unavailable):  # It expires by itself.
            self.check_unless_within(self._term.seconds / 60)
            self._until = 0
            self._records.delete(self._key)

    def _renew_forever(self) -> None:
        while not self._released.wait(self._term.seconds / 5):
            try:
                self.renew()
            except (Unavailable, SetupError) as error:
                logs.warning("lease_not_renewed", lease=self._key, error=error)
            except LeaseLost:
                return


class Leases:
    def __init__(
        self, records: Records, clock: Clock, seconds: float, presence: Presence | None
    ) -> None:
        self._presence = presence
        self._records = records
        self._clock = clock
        self._seconds = seconds

    def is_held(self, name: str) -> bool:
        return self._any_live(self._records.keys(f"lease:{name}:"))

    def acquire(
        self, name: str, take_over: Callable[[Lease], None] = lambda lease: None
    ) -> Lease | None:
        """`take_over` is called if an earlier holder never let go, and so may yet wake."""
        prefix = f"lease:{name}:"
        until = self._clock.steady() + self._seconds
        tick = self._presence.name if self._presence else ""
        term = _Term(uuid.uuid4().hex, self._seconds, self._clock.now() + self._seconds, tick)
        key = f"{prefix}{1:09d}"  # A lease is nearly always free, so this is tried unseen.
        if not self._records.create(key, term):
            before = self._records.keys(prefix)
            key = f"{prefix}{int(before[-1].removeprefix(prefix)) + 1 if before else 1:09d}"
            if self._any_live(before) or not self._records.create(key, term):
                return None
        # Numbers start again after a release, so a slow taker can win a number yet be second.
        others = [each for each in self._records.keys(prefix) if each != key]
        if self._any_live(others):
            self._records.delete(key)
            return None
        lease = Lease(self._records, self._clock, key, term, until)
        # The old keys go first, so that a holder whose check passes knows that its save counts.
        for expired in others:
            self._records.delete(expired)
        if others:
            take_over(lease)
        return lease

    def names(self) -> set[str]:
        """The name of every lease in the store, live or left behind."""
        return {key[len("lease:") :].rpartition(":")[0] for key in self._records.keys("lease:")}

    def _any_live(self, keys: list[str]) -> bool:
        terms = (self._records.get(key, _Term) for key in keys)
        return any(term and self._is_live(term) for term in terms)

    def _is_live(self, term: _Term) -> bool:
        has_died = term.tick and self._presence and self._presence.has_died(term.tick)
        return term.is_live(self._clock.now()) and not has_died
