"""Ticks that move one call at a time, on a clock that a test turns.

Each is the real intake, driver, ledger and deliverer on a thread of its own. It stops before every
store call and Slack call until it is told to go on, so a test chooses the interleaving.
"""

import threading
from contextlib import suppress

from slack_listener.errors import LeaseLost, Unavailable
from slack_listener.redaction import Mask
from slack_listener.simulator import SlackSimulator
from slack_listener.slack.workspace import Workspace
from slack_listener.tick.wiring import Parts
from slack_listener.turn.inbox import Inbox
from tests.support.stand_in import StandIn
from tests.support.ticks import WatchedStore

WRITES = ("create", "put", "delete", "chat.postMessage")
MOST_CALLS = 5000
current = threading.local()


class StillSlack(SlackSimulator):
    """Its clock moves only when `time` is changed."""

    time = 1_800_000_000.0

    def now(self):
        return self.time


class Killed(BaseException):
    pass


class _SteppedClock:
    """As in a real tick, its idea of Slack's time can be wrong until the next response."""

    is_disputed = False

    def __init__(self, tick):
        self._tick = tick

    def steady(self):
        return self._tick._slack.time

    def now(self):
        return self.steady() + self._tick.skew_seconds

    def from_steady(self, steady):
        return steady + self._tick.skew_seconds

    cautious = now

    def agreed(self):
        return min(self.now(), self.steady())

    def observe(self, *_):
        self._tick.skew_seconds = 0.0


class SteppedTick:
    def __init__(self, slack, store, settings, work):
        self.next_call = None  # What it has stopped before. None once it has ended.
        self.error = None
        self.lease = None
        self.skew_seconds = 0.0
        self._slack = slack
        self._fault = None
        self._is_killed = False
        self._is_stop = lambda operation, key: True
        self._calls = 0
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        clock = _SteppedClock(self)
        self.workspace = Workspace(settings, clock)
        web = self.workspace.client.web
        self._api_call, web.api_call = web.api_call, self._call
        watched = WatchedStore(store, self._watch)
        self.parts = Parts(settings, clock, Mask(()), watched, self.workspace, StandIn(), dict)
        self.parts.ledger.leases._presence = None  # Its death can only be waited out.
        self.inbox = Inbox()
        self.inbox.wait = self._wait  # Waiting is what makes time pass.
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()
        self._stopped.acquire()

    def step(self, fault=None):
        """Make the next call. It can be "lost" on its way, or go "unanswered" once made."""
        self._fault = fault
        self.run_to(lambda operation, key: True, at_least_one=True)
        self._fault = None

    def run_to(self, is_stop=lambda operation, key: False, at_least_one=False):
        if self.next_call and (at_least_one or not is_stop(*self.next_call)):
            self._is_stop = is_stop
            self._go.release()
            self._stopped.acquire()
        if self.error:
            raise self.error

    def kill(self):
        self._is_killed = True
        self.step()

    def renew(self):
        """What its background thread does, all at once."""
        if self.lease and self.next_call and not self.lease._writing.locked():
            with suppress(LeaseLost):
                self.lease.renew()

    def _wait(self, seconds):
        if not self.inbox._woken.is_set():
            self.sleep(seconds)
        self.inbox._woken.clear()

    def sleep(self, seconds):
        if seconds:
            self._stop_before("sleep", "")
            self._slack.time += max(seconds, 0.01)

    def _run(self, work):
        current.tick = self
        try:
            work(self)
        except Killed, LeaseLost, Unavailable:
            pass
        except Exception as error:
            self.error = error
        self.workspace.close()
        self.parts.presence.close()
        self.next_call = None
        self._stopped.release()

    def _stop_before(self, operation, key):
        self._calls += 1
        assert self._calls < MOST_CALLS, "This tick makes no progress."
        if not self._is_killed and self._is_stop(operation, key):
            self.next_call = operation, key
            self._stopped.release()
            self._go.acquire()
        if self._is_killed:
            raise Killed

    def _watch(self, phase, operation, key):
        if threading.current_thread() is not self._thread:
            return
        if phase == "before":
            self._stop_before(operation, key)
        if self._fault == ("lost" if phase == "before" else "unanswered"):
            raise Unavailable("The store did not answer.")

    def _call(self, method, **arguments):
        if threading.current_thread() is self._thread:
            self._stop_before(method, "")
            if self._fault:
                self._slack.fail(method, "drop" if self._fault == "lost" else "drop_after")
        return self._api_call(method, **arguments)
