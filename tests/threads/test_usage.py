"""What turns cost is kept for 13 months, and adding it up neither loses nor doubles any of it."""

from contextlib import closing
from pathlib import Path

import pytest

from slack_listener.agent.events import Usage
from slack_listener.clock import Clock
from slack_listener.state.sqlite import SqliteStore
from slack_listener.threads import usage
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.spending import Spend
from slack_listener.threads.thread import Turn
from slack_listener.threads.usage import Totals
from slack_listener.times import DAY_SECONDS, day

NOON = 20_000.5 * DAY_SECONDS
COST = Usage(0.25, 1000, 800, 600)


@pytest.fixture
def ledger():
    with closing(SqliteStore(Path(":memory:"))) as store:
        yield Ledger(store, Clock(), 600)


def spend(ledger, at, request="1.0", cost=COST, user="U1", model="a/model"):
    ledger.records.put(Spend(day(at), "C1", request, cost, user, model).key, None)


def tidy(ledger, now):
    for step in ledger.usage.upkeep(now):
        step()


def test_figures_are_the_same_before_and_after_a_day_is_added_up(ledger):
    spend(ledger, NOON, "1.0", Usage(0.1, 10))  # A fault left this earlier figure behind.
    spend(ledger, NOON, "1.0")
    spend(ledger, NOON, "2.0", user="U2", model="ollama/llama3:8b")
    before = ledger.usage.since(0)
    tidy(ledger, NOON + DAY_SECONDS)
    assert ledger.records.keys("spend:") == []
    assert ledger.usage.since(0) == before
    one = Totals(1, 250_000, 1000, 800, 600)
    assert before == {
        day(NOON): usage.Day(
            {"U1": one, "U2": one}, {"C1": one + one}, {"a/model": one, "ollama/llama3:8b": one}
        )
    }


def test_spending_that_an_earlier_release_stored_is_counted_and_kept(ledger):
    ledger.records.put(f"spend:{day(NOON)}:C1:1712.000001:250000:1000", None)
    assert ledger.spending.in_channel(NOON, "C1") == Usage(0.25, 1000)
    tidy(ledger, NOON + 30 * DAY_SECONDS)
    assert ledger.usage.since(0)[day(NOON)].users == {"": Totals(1, 250_000, 1000)}


def test_day_is_left_open_for_an_hour_after_midnight(ledger):
    spend(ledger, NOON)
    tidy(ledger, NOON + DAY_SECONDS / 2 + 60)
    spend(ledger, NOON, "2.0")
    tidy(ledger, NOON + DAY_SECONDS)
    assert ledger.usage.since(0)[day(NOON)].whole.turns == 2


@pytest.mark.parametrize("steps_done", [slice(0), slice(1), slice(2), slice(1, 2), slice(2, 3)])
def test_upkeep_whose_steps_fail_or_are_cut_short_changes_no_total(ledger, monkeypatch, steps_done):
    monkeypatch.setattr(usage, "DELETED_AT_ONCE", 2)
    for number in range(6):
        spend(ledger, NOON, f"{number}.0")
    before = ledger.usage.since(0)
    for step in list(ledger.usage.upkeep(NOON + DAY_SECONDS))[steps_done]:
        step()
    assert ledger.usage.since(0) == before
    tidy(ledger, NOON + DAY_SECONDS)
    assert ledger.usage.since(0) == before
    assert len(ledger.records.keys("")) == 1


def test_thirteen_months_are_kept_in_a_key_each(ledger):
    for days_ago in range(500):
        spend(ledger, NOON - days_ago * DAY_SECONDS)
    tidy(ledger, NOON + DAY_SECONDS)
    assert 397 <= len(ledger.usage.since(0)) <= 431
    assert len(ledger.records.keys("")) <= 15
    assert len(ledger.usage.since(NOON - 6 * DAY_SECONDS)) == 7


def test_turn_that_spans_midnight_is_one_turn(ledger):
    first = Turn(("1.0",), 0, usage=COST, last_day="2030-01-01", last_day_usage=COST)
    second = Turn(("1.0",), 0, usage=COST + COST, last_day="2030-01-02", last_day_usage=COST)
    for turn in (first, second):
        ledger.records.put(Spend.of(turn, "C1", "U1", "m").key, None)
    days = ledger.usage.since(0).values()
    assert [(each.whole.turns, each.whole.tokens) for each in days] == [(1, 1000), (0, 1000)]


def test_no_name_of_a_model_breaks_its_key():
    odd = Spend(day(NOON), "C1", "1.0", COST, "U1", "a,b:c é\n" * 100)
    assert len(odd.key) < 200
    assert Spend.parse(odd.key).usage == COST
