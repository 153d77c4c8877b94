"""A state machine over ticks that overlap, freeze, die and lose responses on one thread."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from slack_listener.backoff import TRIES
from slack_listener.delivery import sender
from slack_listener.settings import load
from slack_listener.slack import payloads
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.state.leases import Lease
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.turn import endings
from slack_listener.turn.places import Places
from tests.support.listener import Listener, marker
from tests.support.stand_in import answered
from tests.support.stepped import WRITES, SteppedTick, StillSlack, current

LEASE_SECONDS = 60
MOST_TICKS = 4

# Where a tick is stopped: the places where a freeze or a fault is most likely to do harm.
PLACES = {
    "post": lambda operation, key: operation == "chat.postMessage",
    "save": lambda operation, key: operation == "put" and key.startswith("thread:"),
    "claim": lambda operation, key: operation in WRITES and key.startswith("claim:"),
    "lease": lambda operation, key: operation in WRITES and key.startswith("lease:"),
    "write": lambda operation, key: operation in WRITES,
    "call": lambda operation, key: True,
}
places, skips = st.sampled_from(list(PLACES)), st.integers(0, 6)
which = st.integers(0, MOST_TICKS - 1)
with_a_tick = precondition(lambda world: world.live)


class World(RuleBasedStateMachine):
    restores = True

    def __init__(self):
        super().__init__()
        self._stack = stack = ExitStack()
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.slack = stack.enter_context(StillSlack())
        self.slack.post_visibility_lag_seconds = 2
        self.listener = stack.enter_context(Listener(self.slack, SimpleNamespace(env={}), folder))
        self.settings = load(self.listener.env | {"SLACK_LEASE_SECONDS": str(LEASE_SECONDS)})
        self.store = SqliteStore(Path(":memory:"))
        stack.callback(self.store.close)
        # What a real tick leaves to the wall clock is left to the rules.
        waiting = SimpleNamespace(sleep=lambda seconds: current.tick.sleep(seconds))
        stack.enter_context(patch.object(sender, "time", waiting))
        stack.enter_context(patch.object(endings, "CRASHES_ALLOWED", float("inf")))
        stack.enter_context(
            patch.object(Lease, "keep_alive", lambda lease: setattr(current.tick, "lease", lease))
        )
        self.root = self.listener.ask()
        self.key = ThreadKey(self.listener.channel, self.root)
        self.requests = [self.root]
        self.ticks = []
        self.backup = {}
        self._faults = Counter()

    @property
    def live(self):
        return [each for each in self.ticks if each.next_call]

    @precondition(lambda world: len(world.requests) < 4)
    @rule()
    def ask(self):
        self.slack.time += 1
        self.requests.append(self.listener.ask(thread_ts=self.root))

    @precondition(lambda world: len(world.live) < MOST_TICKS)
    @rule(place=places, skip=skips)
    def start(self, place, skip):
        self._run_to(self._new_tick(self._scan_and_drive), place, skip)

    @rule()
    def run_a_whole_tick(self):
        self._new_tick(self._scan_and_drive).run_to()

    @with_a_tick
    @rule(which=which, place=places, skip=skips)
    def carry_on(self, which, place, skip):
        tick = self._pick(which)
        tick.step()
        self._run_to(tick, place, skip)

    @with_a_tick
    @rule(which=which, fault=st.sampled_from(["lost", "unanswered"]))
    def fail_a_call(self, which, fault):
        # A stated limit: after so many faults a tick leaves its second copy to a later poll.
        tick = self._pick(which)
        self._faults[tick] += self._shows_a_copy()
        tick.step(fault if self._faults[tick] < TRIES else None)

    @rule(fault=st.sampled_from(["lost", "unanswered"]))
    def fail_a_post(self, fault):
        self.start_before_post().step(fault)

    @with_a_tick
    @rule(which=which)
    def kill(self, which):
        # A stated limit: a tick that has posted beside another must live to withdraw the copy.
        if not self._shows_a_copy():
            self._pick(which).kill()

    @with_a_tick
    @rule(which=which)
    def renew(self, which):
        self._pick(which).renew()

    @with_a_tick
    @rule(which=which, seconds=st.sampled_from([-3600, -30, 30, 3600]))
    def jump_its_clock(self, which, seconds):
        self._pick(which).skew_seconds = seconds

    @rule(seconds=st.sampled_from([1, 30]))
    def wait(self, seconds):
        self.slack.time += seconds

    @rule(asks=st.booleans())
    def freeze_all_while_another_takes_over(self, asks):
        self.slack.time += LEASE_SECONDS + 1
        if asks:
            self.ask()
        self.run_a_whole_tick()

    @initialize(place=st.sampled_from(["post", "save", None]), skip=skips, asks=st.booleans())
    def perhaps_begin_with_a_frozen_tick(self, place, skip, asks):
        """The rules can get here alone, but too seldom for a short run."""
        if place:
            self.start(place, skip)
            self.freeze_all_while_another_takes_over(asks)

    @rule(place=places, skip=skips)
    def prune_weeks_later(self, place, skip):
        self.settle()
        self.slack.time += self.settings.retention_seconds + 1
        self._run_to(self._new_tick(lambda tick: tick.parts.upkeep.prune(ScanState())), place, skip)

    @rule()
    def back_up(self):
        self.backup = {key: self.store.get(key) for key in self.store.keys("")}

    @precondition(lambda world: world.restores)
    @rule()
    def restore(self):
        """The ticks are stopped first, as the manual asks. With no backup, the state is lost."""
        for tick in self.live:
            tick.run_to()
        self.slack.time += 10
        for key in self.store.keys(""):
            self.store.delete(key)
        for key, value in self.backup.items():
            self.store.put(key, value)

    def start_before_post(self):
        self.start("post", 0)
        return self.ticks[-1]

    def settle(self):
        """With no more faults, every request must end with exactly one answer."""
        for tick in self.live:
            tick.run_to()
        for _ in range(2):
            self.slack.time += 2 * LEASE_SECONDS
            self.run_a_whole_tick()
        copies, asked = self._copies(), Counter(self.expected())
        assert not copies - asked, f"Doubled: {copies}"
        assert not asked - copies, f"Lost: {asked - copies}"
        assert self.store.keys("claim:") == []

    def expected(self):
        """What the thread must show one post for."""
        return self.requests

    def teardown(self):
        with self._stack:
            try:
                self.settle()
            finally:
                for tick in self.live:
                    tick.kill()

    def _shows_a_copy(self):
        return max(self._copies().values(), default=0) > 1

    def _copies(self):
        copies = Counter()
        for post in self.listener.posts(self.root):
            copies.update(answered(post["text"]) or [marker(post).partition(":")[0]])
        return copies

    def _scan_and_drive(self, tick):
        """Its cursor is as stale as can be: every request is offered again."""
        parts = tick.parts
        drivers = parts.drivers(Places(1), parts.clock.steady())
        intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
        for ts in self.requests.copy():
            intake.offer(payloads.parse(self.key.channel, self.slack.message(self.key.channel, ts)))
        if parts.ledger.open_claims():
            drivers.drive(self.key, tick.inbox)

    def _new_tick(self, work):
        self.ticks.append(SteppedTick(self.slack, self.store, self.settings, work))
        return self.ticks[-1]

    def _pick(self, which):
        return self.live[which % len(self.live)]

    def _run_to(self, tick, place, skip):
        tick.run_to(PLACES[place])
        for _ in range(0 if place == "post" else skip):
            tick.step()
            tick.run_to(PLACES[place])


def explore(seed, examples, world=World):
    settings = hypothesis.settings(
        max_examples=examples,
        stateful_step_count=15,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: world()), settings=settings)
