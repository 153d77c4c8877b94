"""The schedule, played through on a made-up clock."""

from itertools import pairwise

import pytest

from slack_listener.sources.polling import pace
from slack_listener.sources.polling.pace import Candidate, Pace

LIMIT = 50


def play(quiet, active, minutes):
    """The times at which each target is read. The active ones come first."""
    schedule, calls = Pace(LIMIT), []
    reads = {target: [-60.0] for target in range(active + quiet)}
    for step in range(minutes * 600):
        now = 1000 + step / 10
        if step and now < schedule.next_at(now):
            continue
        room = LIMIT - sum(at > now - 60.3 for at in calls[-LIMIT:])
        due = {
            target: Candidate(
                now - times[-1], 1 if target < active else pace.QUIET_SECONDS, spare=True
            )
            for target, times in reads.items()
        }
        for target in (
            schedule.steady(due, now, room)
            if step
            else schedule.burst(due, now, room, keep_reserve=True)
        ):
            reads[target].append(now)
            calls.append(now)
    gaps = {
        target: [b - a for a, b in pairwise([1000, *times[1:], now])]
        for target, times in reads.items()
    }
    return gaps, calls


@pytest.mark.parametrize(
    ("quiet", "active"), [(0, 1), (19, 1), (30, 1), (499, 1), (100, 8), (200, 0)]
)
def test_nothing_starves_and_the_limit_holds(quiet, active):
    gaps, calls = play(quiet, active, minutes=40)
    assert all(later - earlier >= 60 for earlier, later in zip(calls, calls[LIMIT:], strict=False))
    assert all(max(gaps[target]) <= 5.1 * active for target in range(active))
    bound = pace.QUIET_SECONDS + pace.round_seconds(quiet, LIMIT)
    assert all(max(gaps[target]) <= bound for target in range(active, active + quiet))


def test_lone_active_channel_gets_the_whole_budget():
    gaps, _ = play(0, 1, minutes=3)
    assert max(gaps[0]) < 1.4


def reads_in_two_minutes(intervals, **options):
    schedule, read_at, counts = Pace(50), dict.fromkeys(intervals, 0.0), dict.fromkeys(intervals, 0)
    for now in (100 + step / 20 for step in range(2400)):
        reads = {
            key: Candidate(now - read_at[key], each, spare=True) for key, each in intervals.items()
        }
        for key in schedule.steady(reads, now, 50, **options):
            read_at[key] = now
            counts[key] += 1
    return counts


def test_quiet_channel_shares_the_spare_reads_with_an_active_one():
    counts = reads_in_two_minutes({"active": 1, "quiet": 55})
    assert min(counts.values()) >= 45


def test_behind_events_polling_rests_and_leaves_calls_for_turns():
    assert reads_in_two_minutes({"active": 1, "quiet": 55}, has_events=True) == {
        "active": 6,
        "quiet": 6,
    }
    assert Pace(50).steady({"active": Candidate(60, 1)}, 100, room=10, has_events=True) == []
