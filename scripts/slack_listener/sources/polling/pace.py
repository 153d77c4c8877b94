"""Sharing one method's calls a minute between what is active and what is quiet."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from slack_listener.times import DAY_SECONDS

ACTIVE_SECONDS = 300  # For this long after a request, its channel and thread count as active.
QUIET_SECONDS = 55  # It is just under cron's period, so that every tick finds a quiet read due.
SHORTEST_GAP_SECONDS = 1.0
EVENTS_GAP_SECONDS = 20
KEPT_FOR_TURNS = 10
HEADROOM = 2  # This many calls a minute are left for turns and delivery.
QUIET_SHARE = 2 / 3


class Candidate(NamedTuple):
    waited: float  # It was last read this many seconds ago.
    interval: float  # It is meant to wait this long.
    behind: bool = False  # It is known to hold something unread.
    spare: bool = False  # It is worth reading early when calls are left over.

    @property
    def is_active(self) -> bool:
        return self.interval < QUIET_SECONDS

    @property
    def overdue(self) -> float:
        return self.waited - self.interval


def channel_interval(idle_seconds: float) -> float:
    return max(1.0, idle_seconds / 60) if idle_seconds < ACTIVE_SECONDS else QUIET_SECONDS


def thread_interval(idle_seconds: float) -> float:
    """As a channel, then a minute more for each quiet day, up to a quarter of an hour."""
    return channel_interval(idle_seconds) + 60 * min(14, max(0, idle_seconds) // DAY_SECONDS)


def round_seconds(reads: int, per_minute: int) -> float:
    """How long it can take to get round this many overdue reads while others are active."""
    minutes = math.ceil(reads / max(0.5, QUIET_SHARE * (per_minute - HEADROOM)))
    return 60 * (minutes + 1)  # The minute after a first pass belongs to the active.


class Pace:
    """Chooses the next reads. `room` is how many calls Slack's limit allows right now."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._unpaced: list[float] = []
        self._opening: list[float] = []
        self._paced_at = 0.0
        self._quiet_in_a_row = 0

    def burst[K](
        self, reads: dict[K, Candidate], now: float, room: int, *, keep_reserve: bool
    ) -> list[K]:
        """A tick's first pass: all of these at once, longest overdue first."""
        chosen = self.catch_up(reads, now, room)
        room -= len(chosen)
        if keep_reserve:
            room = min(room, self._quiet_share - len(_recent(self._opening, now)))
        due = [key for key, read in reads.items() if not read.behind]
        due.sort(key=lambda key: (not reads[key].is_active, -reads[key].overdue))
        due = due[: max(0, room)]
        self._opening += [now] * len(due)
        self._unpaced += [now] * len(due)
        self._paced_at = now if due else self._paced_at
        return chosen + due

    def catch_up[K](self, reads: dict[K, Candidate], now: float, room: int) -> list[K]:
        behind = [key for key, read in reads.items() if read.behind]
        behind.sort(key=lambda key: (not reads[key].is_active, -reads[key].waited))
        chosen = behind[: max(0, room)]
        self._unpaced = _recent(self._unpaced, now) + [now] * len(chosen)
        return chosen

    def next_at(self, now: float) -> float:
        """Steady reads are spread evenly over what the bursts left of the minute."""
        left = self._per_minute - HEADROOM - len(_recent(self._unpaced, now))
        return self._paced_at + 60 / max(left, min(self._per_minute, 12))

    def steady[K](
        self, reads: dict[K, Candidate], now: float, room: int, *, has_events: bool = False
    ) -> list[K]:
        """While listening: one read a slot, shared so that neither kind starves the other.

        With events, polling only finds what they missed, so it rests and leaves calls for turns.
        """
        gap_seconds = EVENTS_GAP_SECONDS if has_events else SHORTEST_GAP_SECONDS
        kept_for_turns = min(KEPT_FOR_TURNS, self._per_minute // 5) if has_events else 0
        if room <= kept_for_turns or now < self.next_at(now):
            return []
        rested = {key: read for key, read in reads.items() if read.waited >= gap_seconds}
        active = [key for key, read in rested.items() if read.is_active]
        quiet = [
            key
            for key, read in rested.items()
            if not read.is_active and (read.overdue >= 0 or read.spare)
        ]
        if quiet and (not active or self._is_quiet_turn(list(reads.values()), now)):
            key = max(quiet, key=lambda key: reads[key].overdue)
            self._quiet_in_a_row += 1
        elif active:
            key = max(active, key=lambda key: reads[key].waited / reads[key].interval)
            self._quiet_in_a_row = 0
        else:
            return []
        self._paced_at = now
        return [key]

    def _is_quiet_turn(self, reads: Sequence[Candidate], now: float) -> bool:
        crowded = len(reads) > self._per_minute / 2
        # A large first pass spent this minute's quiet share, so what is left goes to the active.
        if len(_recent(self._opening, now - 5)) > self._per_minute / 4:
            return False
        return self._quiet_in_a_row < (2 if crowded else 1)

    @property
    def _quiet_share(self) -> int:
        return max(1, int(self._per_minute * QUIET_SHARE))


def _recent(times: list[float], now: float) -> list[float]:
    return [each for each in times if each > now - 60]
