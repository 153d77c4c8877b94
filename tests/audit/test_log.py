"""The audit record loses nothing and doubles nothing, whoever writes or merges it meanwhile."""

import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from slack_listener.audit.entry import Kind
from slack_listener.audit.log import DETAIL_CHARACTERS, AuditLog
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.redaction import Mask
from slack_listener.state import pages
from slack_listener.state.records import Records
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.times import DAY_SECONDS
from tests.support.ticks import WatchedStore

THREAD = ThreadKey("C1", "1.0")
NOON = time.time() // DAY_SECONDS * DAY_SECONDS - DAY_SECONDS / 2


@pytest.fixture
def store():
    with closing(SqliteStore(Path(":memory:"))) as opened:
        yield opened


def log_on(store, at=NOON):
    clock = Clock()
    moments = (at + step / 1000 for step in range(10**6))
    clock.now = lambda: next(moments)
    return AuditLog(Records(store), clock, Mask(["hunter2-hunter2"]))


def write(log, *texts):
    for text in texts:
        log.record("U1", THREAD, Kind.ACTION, text)


def details(log, **wanted):
    return [each.detail for each in log.read(**wanted)]


def tidy(log, kept_since=0):
    for step in log.upkeep(kept_since):
        step()


def test_entries_are_found_by_time_user_and_channel(store):
    write(log_on(store, NOON - DAY_SECONDS), "yesterday")
    write(log_on(store, NOON - 60), "earlier")
    log = log_on(store)
    log.record("U2", THREAD, Kind.ASKED, "another person")
    log.record("U1", ThreadKey("C2", "1.0"), Kind.ASKED, "another channel")
    assert details(log) == ["yesterday", "earlier", "another person", "another channel"]
    assert details(log, since=NOON) == ["another person", "another channel"]
    assert details(log, user="U2") == ["another person"]
    assert details(log, user="U1", channel="C1") == ["yesterday", "earlier"]


def test_entry_repeated_after_a_crash_is_read_once_even_on_another_day(store):
    for at, text in ((NOON, "first"), (NOON + 1, "again"), (NOON + DAY_SECONDS, "next day")):
        log_on(store, at).record("U1", THREAD, Kind.MEMORY, text, once="note 1")
    assert details(log_on(store)) == ["first"]


def test_secret_is_masked_before_a_long_detail_is_cut(store):
    log = log_on(store)
    write(log, "x" * (DETAIL_CHARACTERS // 2 - 7) + "hunter2-hunter2" + "y" * 50_000 + "; rm -rf")
    (detail,) = details(log)
    assert "hunter" not in detail
    assert "characters left out" in detail
    assert detail.endswith("; rm -rf")


def test_text_that_is_not_unicode_is_still_recorded(store):
    write(log_on(store), "half a pair: \ud83d")
    assert details(log_on(store)) == ["half a pair: ?"]


def test_upkeep_leaves_one_page_a_day_and_drops_only_older_days(store):
    for days_ago in (2, 1, 0):
        write(log_on(store, NOON - days_ago * DAY_SECONDS), f"{days_ago}a", f"{days_ago}b")
    tidy(log_on(store), kept_since=NOON - DAY_SECONDS + 60)
    assert details(log_on(store)) == ["1a", "1b", "0a", "0b"]
    assert len(store.keys("")) == 2


def test_full_page_is_never_rewritten(store, monkeypatch):
    monkeypatch.setattr(pages, "FULL_BYTES", 1000)
    log = log_on(store)
    write(log, "a" * 2000, "b", "c")
    full = store.keys("")[0]
    tidy(log)
    assert [key == full for key in store.keys("")] == [True, False]


@pytest.mark.parametrize("moment", range(14))
@pytest.mark.parametrize("mishap", ["crash", "rival"])
def test_merge_that_meets_a_crash_or_a_rival_at_any_call_changes_no_entry(store, moment, mishap):
    texts = ["a", "b" * 29_999, "c", "d"]
    write(log_on(store), *texts[:3])
    calls = []

    def watch(*call):
        calls.append(call)
        if len(calls) == moment + 1:
            write(log_on(store, NOON + 5), texts[3])
            if mishap == "crash":
                raise Unavailable("killed")
            tidy(log_on(store))

    with suppress(Unavailable):
        tidy(log_on(WatchedStore(store, watch)))
    expected = texts if len(calls) > moment else texts[:3]
    assert details(log_on(store)) == expected
    tidy(log_on(store))
    assert (details(log_on(store)), len(store.keys(""))) == (expected, 1)


def test_reader_misses_nothing_that_is_merged_under_it(store):
    write(log_on(store), "a", "b", "c")

    def merge_first(phase, operation, key):
        if (phase, operation) == ("after", "get"):
            tidy(log_on(store))

    assert details(log_on(WatchedStore(store, merge_first))) == ["a", "b", "c"]
