import pytest

from slack_listener.clock import Clock
from slack_listener.slack.message import Message
from slack_listener.slack.sightings import MESSAGES_KEPT, Sightings
from slack_listener.times import timestamp

clock = Clock()


@pytest.fixture
def sightings():
    return Sightings(clock)


def message(age_seconds, text="first"):
    ts = timestamp(clock.now() - age_seconds)
    return Message("C1", ts, ts, text)


def latest(sightings, of):
    return sightings.latest(of.thread, [of.ts], since=0)


def test_new_message_that_a_read_misses_is_not_taken_for_deleted(sightings):
    new = message(1)
    sightings.note_event(new)
    sightings.note_read(new.thread, [], clock.steady(), whole_from=0)
    assert latest(sightings, new) == [new]


@pytest.mark.parametrize(("whole_from", "is_deleted"), [(0, True), (None, False), (9e9, False)])
def test_only_a_whole_read_that_covers_a_message_proves_it_deleted(
    sightings, whole_from, is_deleted
):
    old = message(3600)
    sightings.note_read(old.thread, [old], clock.steady() - 1, whole_from=0)
    sightings.note_read(old.thread, [], clock.steady(), whole_from)
    assert [each.deleted for each in latest(sightings, old)] == [is_deleted]


def test_slow_read_and_late_event_do_not_undo_an_edit(sightings):
    old, began_at = message(60), clock.steady() - 1
    edited = Message("C1", old.ts, old.ts, "second", edited_ts=timestamp(clock.now()))
    sightings.note_event(edited)
    sightings.note_read(old.thread, [old], began_at, whole_from=0)
    sightings.note_event(old)
    assert latest(sightings, old) == [edited]


def test_oldest_threads_are_forgotten(sightings):
    messages = [message(number) for number in range(MESSAGES_KEPT)]
    for each in messages:
        sightings.note_event(each)
    assert latest(sightings, messages[0]) == []
    assert latest(sightings, messages[-1]) == messages[-1:]
