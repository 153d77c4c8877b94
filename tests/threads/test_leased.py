"""A thread's entries and cost are stored by the calls that save it, and by no others."""

from contextlib import closing, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from slack_listener.agent.events import Usage
from slack_listener.audit.entry import Kind
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.slack.message import Message
from slack_listener.state.sqlite import SqliteStore
from slack_listener.threads import turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.threads.spending import Spend
from slack_listener.threads.thread import Result
from slack_listener.times import DAY_SECONDS, day
from tests.support.ticks import WatchedStore

MESSAGE = Message("C1", "1.0", "1.0", text="hello", user="U1")
REQUEST = Request(MESSAGE.ts, Origin.MESSAGE, MESSAGE, Decision(Reason.MENTION), 1)


class Held:
    """A thread with one claim. Its next call fails in the phase that `failing` names."""

    def __init__(self, store):
        self.calls, self.failing, self.clock = [], "", Clock()
        self.ledger = Ledger(WatchedStore(store, self._watch), self.clock, 600)
        self.ledger.claim(REQUEST)
        self.leased = LeasedThread(self.ledger, MESSAGE.thread, self.ledger.hold(MESSAGE.thread))
        self.leased.read_claims()
        self.calls.clear()

    def act(self, command):
        self.leased.stage_entry("U1", Kind.ACTION, command, once=command)
        self.leased.save_staged()

    def details(self):
        return [each.detail for each in self.ledger.audit.read()]

    def _watch(self, phase, operation, key):
        self.calls += [operation] * (phase == "before")
        if phase == self.failing:
            self.failing = ""
            raise Unavailable("The store did not answer.")


@pytest.fixture
def held():
    with closing(SqliteStore(Path(":memory:"))) as store:
        yield Held(store)


def test_entries_and_cost_add_no_call_and_leave_a_key_each(held):
    spent = Spend("", "C1", REQUEST.id, Usage())
    held.leased.stage(turns.begin, [REQUEST], 1)
    for tokens in (10, 20, 30):
        later = spent._replace(day=day(1), usage=Usage(0, tokens))
        held.leased.stage_spending(spent, later)
        spent = later
        if tokens == 10:
            held.act("ls")
    held.leased.apply(turns.finish, [REQUEST], Result.ANSWERED, (), 2)
    assert held.calls == ["put", "put"]
    assert held.ledger.records.keys("spend:") == [spent.key]
    assert len(held.ledger.records.keys("stored-audit:")) == 1
    assert held.details() == ["message: hello", "ls", "answered · 0 steps · 0 s · 0 tokens"]


@pytest.mark.parametrize("phase", ["before", "after"], ids=["lost", "unanswered"])
def test_save_that_is_repeated_after_a_fault_leaves_each_entry_once(held, phase):
    held.act("first")
    held.failing = phase
    with suppress(Unavailable):
        held.act("second")
    held.act("second")
    assert held.details() == ["first", "second"]


def test_change_that_was_not_saved_leaves_no_entry(held):
    held.failing = "before"
    with pytest.raises(Unavailable):
        held.leased.apply(turns.finish, [REQUEST], Result.ANSWERED, (), 2)
    held.leased.apply(replace, muted=True)
    assert held.details() == []


def test_long_turn_keeps_every_entry_across_merges_and_midnight(held):
    commands, began = [f"{number} {'x' * 4000}" for number in range(30)], held.clock.now()
    for number, command in enumerate(commands):
        held.clock.now = lambda at=began + number + DAY_SECONDS * (number // 20): at
        held.act(command)
        if number % 9 == 0:
            for step in held.ledger.audit.upkeep(0):
                step()
    assert held.details() == commands


def test_text_of_a_request_that_was_deleted_unread_is_not_recorded(held):
    held.leased.apply(turns.finish, [REQUEST], Result.WITHDRAWN, (), 2)
    assert held.details() == ["message: (deleted)", "withdrawn"]
