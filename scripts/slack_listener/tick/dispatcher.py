"""A driver for each thread that has unfinished requests."""

import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.backoff import LATER_SECONDS
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.slack.client import Refused
from slack_listener.sources.polling.scanner import Scanner
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.leased import Inbox, Knock
from slack_listener.threads.thread import request_time
from slack_listener.turn.driver import drive
from slack_listener.turn.services import Services

LOOK_SECONDS = 1  # For claims that other ticks made, such as `!stop`, or left behind.
RETRY_SECONDS = 2
SPARE_DRIVERS = 24  # Beyond the running turns: for commands, deliveries and the queue.


@dataclass
class _Job:
    claims: list[str]
    inbox: Inbox
    driver: threading.Thread | None = None
    again_at: float = 0.0
    is_elsewhere: bool = False

    @property
    def is_driven(self) -> bool:
        return self.driver is not None


class Crew:
    def __init__(self, services: Services, scanner: Scanner, wake: Callable[[], None]) -> None:
        self._services = services
        self._scanner = scanner
        self._wake = wake
        self._jobs: dict[ThreadKey, _Job] = {}
        self._look_at = 0.0

    @property
    def is_idle(self) -> bool:
        """No driver is running, and no claim is waiting for its first look."""
        is_waiting = not self._look_at or any(not job.again_at for job in self._jobs.values())
        is_driving = any(job.is_driven for job in self._jobs.values())
        return not is_driving and (self._services.is_out_of_time or not is_waiting)

    def notice_claims(self) -> None:
        self._look_at = 0.0
        self._wake()

    def revisit(self) -> None:
        """Look at the waiting threads now: a reaction came, or buttons began or ceased to work."""
        for job in list(self._jobs.values()):
            job.again_at = 0.0
        self._wake()

    def step(self, *, accepting: bool) -> None:
        now = time.monotonic()
        if now >= self._look_at:
            self._look_at = now + LOOK_SECONDS
            self._read_claims(accepting)
        room = self._services.settings.max_parallel + SPARE_DRIVERS
        room -= sum(job.is_driven for job in self._jobs.values())
        for key, job in self._jobs.items():
            is_due = job.again_at <= now if accepting else not job.again_at
            if room > 0 and is_due and not job.is_driven and not self._services.is_out_of_time:
                room -= 1
                job.again_at = now
                job.driver = threading.Thread(target=self._drive, args=(key, job), daemon=True)
                job.driver.start()

    def _read_claims(self, accepting: bool) -> None:
        found = self._services.ledger.open_claims()
        self._jobs = {key: job for key, job in self._jobs.items() if key in found or job.is_driven}
        for key, claims in sorted(found.items(), key=lambda each: each[1]):
            if accepting and key not in self._jobs:
                self._jobs[key] = _Job([], queue.SimpleQueue())
            job = self._jobs.get(key)
            is_working = job is None or job.is_elsewhere or key in self._services.slots.line
            self._scanner.follow(key, request_time(claims[-1]), active=is_working)
            if job and not set(claims) <= set(job.claims):
                job.claims, job.again_at = claims, 0.0
                job.inbox.put(Knock.CLAIM)

    def _drive(self, key: ThreadKey, job: _Job) -> None:
        wait_seconds: float | None = LATER_SECONDS
        try:
            wait_seconds = drive(self._services, key, job.inbox)
        except LeaseLost:
            logs.warning("lease_lost", thread=key)
            wait_seconds = None
        except Unavailable as fault:
            logs.warning("thread_delayed", thread=key, error=fault)
            wait_seconds = RETRY_SECONDS
        except (SetupError, Refused, OSError) as problem:
            self._services.report(problem)
        except Exception as error:  # One thread's defect must not end the others.
            logs.defect("thread_crashed", error, thread=key)
        finally:
            job.is_elsewhere = wait_seconds is None
            if job.again_at:  # Else something new came while the driver was leaving.
                job.again_at = time.monotonic() + (wait_seconds or RETRY_SECONDS)
            job.driver = None
            self._wake()
