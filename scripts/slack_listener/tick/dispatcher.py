"""A driver for each thread that has unfinished requests, started in a fair order."""

import queue
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from slack_listener import background, logs
from slack_listener.backoff import LATER_SECONDS
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.problems import Problems
from slack_listener.slack.client import Refused
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import BOTS, Request, request_time
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.places import Places

LOOK_SECONDS = 1  # Claims that other ticks made or left behind are looked for this often.
RETRY_SECONDS = 2
# Drivers that run turns are limited by `Places`. These limit the rest, in all and for each asker.
MOST_DRIVERS = 64
MOST_DRIVERS_EACH = 8


@dataclass
class _Work:
    claims: set[str] = field(default_factory=set)
    newest: Request | None = None
    inbox: Inbox = field(default_factory=Inbox)
    is_driven: bool = False
    is_new: bool = True  # Something has happened that no driver has yet been started for.
    again_at: float = 0.0
    is_elsewhere: bool = False

    @property
    def is_folded_alert(self) -> bool:
        """Whether that is all of it. No conversation then begins in its thread."""
        return len(self.claims) == 1 and bool(self.newest and self.newest.decision.investigation)

    @property
    def share(self) -> tuple[str, bool]:
        """Commands have a share of their own, so that they wait behind nobody's requests."""
        return (
            (self.newest.asker, bool(self.newest.decision.command)) if self.newest else ("", False)
        )


class Dispatcher:
    def __init__(
        self,
        ledger: Ledger,
        places: Places,
        drive: Callable[[ThreadKey, Inbox], float | None],
        follow: Callable[[ThreadKey, float, bool], None],
        problems: Problems,
        wake: Callable[[], None],
    ) -> None:
        self._ledger = ledger
        self._places = places
        self._drive = drive
        self._follow = follow
        self._problems = problems
        self._wake = wake
        self._work: dict[ThreadKey, _Work] = {}
        self._noticed: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._look_at = 0.0

    @property
    def is_driving(self) -> bool:
        return any(each.is_driven for each in self._work.values())

    @property
    def is_idle(self) -> bool:
        """Whether no driver is running, and no claim is waiting for its first look."""
        has_news = not self._noticed.empty() or any(each.is_new for each in self._work.values())
        return not (self.is_driving or has_news)

    def notice(self, claim: Request) -> None:
        """This tick has made a claim. Any thread may call this."""
        self._noticed.put(claim)
        self._wake()

    def revisit(self) -> None:
        """Look at the waiting threads now: a reaction came, or buttons began or ceased to work."""
        for key, work in list(self._work.items()):
            work.is_new |= not self._places.is_waiting(key)
        self._wake()

    def step(self, *, accepting: bool) -> float:
        """Returns the seconds until there is more to do. Unless `accepting`, it only finishes."""
        now = time.monotonic()
        while not self._noticed.empty():
            claim = self._noticed.get()
            self._add(claim.message.thread, {claim.id}, claim)
        if now >= self._look_at:
            self._look_at = now + LOOK_SECONDS
            self._read_claims(accepting)
        in_line = self._places.next_in_line()
        for key in in_line:
            self._work[key].inbox.wake()
        due = [
            key
            for key, work in self._work.items()
            if not work.is_driven
            and (work.is_new or key in in_line or (accepting and work.again_at <= now))
        ]
        self._start_fairly(due, in_line)
        return self._look_at - now

    def _add(self, key: ThreadKey, claims: set[str], newest: Request | None) -> None:
        work = self._work.setdefault(key, _Work())
        work.claims, work.newest, work.is_new = work.claims | claims, newest or work.newest, True
        work.inbox.known = [newest] if newest else []
        work.inbox.notice_claim()

    def _read_claims(self, accepting: bool) -> None:
        found = self._ledger.open_claims()
        for key in [
            key for key, work in self._work.items() if key not in found and not work.is_driven
        ]:
            self._places.leave(key)
            del self._work[key]
        for key, claims in found.items():
            work = self._work.get(key)
            is_elsewhere = work.is_elsewhere if work else not accepting
            if (work and not work.claims.issuperset(claims)) or (accepting and not work):
                self._add(key, set(claims), self._read_claim(key, claims[-1]))
            if not (key in self._work and self._work[key].is_folded_alert):
                is_active = is_elsewhere or self._places.is_running(key)
                self._follow(key, request_time(claims[-1]), is_active)

    def _read_claim(self, key: ThreadKey, request_id: str) -> Request | None:
        with suppress(SetupError):  # Its driver reports a damaged claim.
            return self._ledger.read_claim(key, request_id)
        return None

    def _start_fairly(self, due: list[ThreadKey], in_line: list[ThreadKey]) -> None:
        granted = self._places.granted
        shares = Counter(
            work.share for key, work in self._work.items() if work.is_driven and key not in granted
        )
        place_in_share: Counter[tuple[str, bool]] = Counter(shares)
        ranked = []
        for key in sorted(due, key=lambda key: (not self._work[key].is_new, key.ts)):
            share = self._work[key].share
            place_in_share[share] += 1
            ranked.append((share[0] == BOTS, place_in_share[share], key))
        for _, _, key in sorted(ranked):
            share = self._work[key].share
            if key in in_line or (
                shares.total() < MOST_DRIVERS and shares[share] < MOST_DRIVERS_EACH
            ):
                shares[share] += 1
                self._start(key)

    def _start(self, key: ThreadKey) -> None:
        work = self._work[key]
        work.is_driven, work.is_new = True, False
        self._places.granted.discard(key)
        background.start("driver", partial(self._run, key, work))

    def _run(self, key: ThreadKey, work: _Work) -> None:
        wait_seconds: float | None = LATER_SECONDS
        has_finished = False
        try:
            wait_seconds = self._drive(key, work.inbox)
            has_finished = wait_seconds is not None
        except LeaseLost:
            logs.warning("lease_lost", thread=key)
            wait_seconds = None
        except Unavailable as fault:
            logs.warning("thread_delayed", thread=key, error=fault)
            wait_seconds = RETRY_SECONDS
        except (SetupError, Refused, OSError) as problem:
            self._problems.report(problem)
        except Exception as error:  # One thread's defect must not end the others.
            logs.defect("thread_crashed", error, thread=key)
        finally:
            if not has_finished:
                self._places.leave(key)
            self._places.granted.discard(key)
            work.is_elsewhere = wait_seconds is None
            work.again_at = time.monotonic() + (wait_seconds or RETRY_SECONDS)
            work.is_driven = False
            self._wake()
