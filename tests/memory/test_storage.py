"""Rivals and crashes, on each store."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from slack_listener.errors import Unavailable
from slack_listener.memory import rules
from slack_listener.memory.rules import Author
from slack_listener.memory.storage import MemoryStorage
from slack_listener.state.records import Records
from tests.support.ticks import WatchedStore


@pytest.fixture
def open_storage(store, listener):
    opened = listener.store

    def open_watched(channel="C1", watch=lambda *_: None):
        return MemoryStorage(Records(WatchedStore(opened, watch)), channel)

    return open_watched


def remember(storage, text):
    author = Author("U1", "requester", text, 1.0, is_agent=False)
    storage.commit(lambda memory: rules.remember(memory, text, author))
    storage.publish()


def forget(storage, number):
    author = Author("U1", "requester", f"forget {number}", 1.0, is_agent=False)
    storage.commit(lambda memory: rules.forget(memory, number, author))
    storage.publish()


def texts(memory):
    return sorted(each.text for each in memory.notes)


def test_writers_at_once_lose_nothing_and_share_no_number(open_storage):
    wanted = list("abcdefgh")
    with ThreadPoolExecutor(len(wanted)) as pool:
        list(pool.map(lambda text: remember(open_storage(), text), wanted))
    memory = open_storage().published()
    assert texts(memory) == wanted
    assert [each.number for each in memory.notes] == list(range(1, 9))


def at_step(wanted, interfere):
    """A watch that interferes before one store call, and the list of the calls that it saw."""
    seen = []

    def watch(phase, *call):
        if phase == "before":
            seen.append(call)
            if len(seen) == wanted:
                interfere()

    return watch, seen


def test_writer_that_freezes_at_any_step_undoes_nothing_of_its_rivals(open_storage):
    for step in itertools.count(1):
        rival = open_storage(f"C{step}")
        remember(rival, "old")

        def overtake(rival=rival):
            remember(rival, "rival")
            forget(rival, 1)

        watch, seen = at_step(step, overtake)
        remember(open_storage(f"C{step}", watch), "slow")
        if len(seen) < step:
            break
        assert texts(rival.published()) == ["rival", "slow"], seen[step - 1]
    assert step > 5


def test_forgotten_text_leaves_the_store_even_after_a_crash_at_any_step(open_storage, listener):
    def crash():
        raise Unavailable("crashed")

    for step in itertools.count(1):
        channel = f"C{step:02}"
        storage = open_storage(channel)
        remember(storage, "kept")
        storage.commit(lambda m: rules.remember(m, "regretted", Author("U1", "", "r", 1, False)))
        watch, seen = at_step(step, crash)
        with suppress(Unavailable):
            forget(open_storage(channel, watch), 2)
        if storage.publish().note(2):
            forget(storage, 2)
        assert texts(storage.published()) == ["kept"]
        keys = listener.store.keys(f"z-memory:{channel}")
        assert keys
        assert not [key for key in keys if b"regretted" in listener.store.get(key)]
        if len(seen) < step:
            break


def test_turn_reads_a_memory_with_one_call(open_storage):
    for text in "abc":
        remember(open_storage(), text)
    watch, seen = at_step(0, None)
    assert texts(open_storage(watch=watch).published()) == list("abc")
    assert [operation for operation, _ in seen] == ["get"]
