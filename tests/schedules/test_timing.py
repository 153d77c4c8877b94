from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slack_listener.schedules import timing

BERLIN = "Europe/Berlin"


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def runs(cron, since, count):
    found = [moment(since)]
    for _ in range(count):
        found.append(timing.next_after(cron, BERLIN, found[-1]))
    return found[1:]


@pytest.mark.parametrize(
    ("cron", "since", "expected"),
    [
        ("0 9 * * 1-5", "2027-03-26T00:00Z", ["2027-03-26T08:00Z", "2027-03-29T07:00Z"]),
        ("0 9 * * *", "2027-10-30T00:00Z", ["2027-10-30T07:00Z", "2027-10-31T08:00Z"]),
        ("30 2 * * *", "2027-03-27T12:00Z", ["2027-03-28T01:00Z", "2027-03-29T00:30Z"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["2027-10-31T00:30Z", "2027-11-01T01:30Z"]),
        ("30 2 * * *", "2027-10-31T01:10Z", ["2027-11-01T01:30Z", "2027-11-02T01:30Z"]),
    ],
    ids=["forward", "back", "skipped hour", "repeated hour", "asked in the repeated hour"],
)
def test_daily_run_keeps_its_local_time_when_clocks_change(cron, since, expected):
    assert runs(cron, since, 2) == list(map(moment, expected))


@pytest.mark.parametrize("cron", ["45 2 * * *", "15,30,45 2 * * *"])
def test_last_run_is_found_from_within_the_repeated_hour(cron):
    last = timing.last_before(cron, BERLIN, moment("2027-10-31T01:10Z"))
    assert last == moment("2027-10-31T00:45Z")


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from(["*/15 * * * *", "30 2 * * *", "0 9 * * 1-5", "0 0 L * *"]),
    st.sampled_from([BERLIN, "UTC", "Australia/Lord_Howe", "America/Santiago"]),
    st.sampled_from(["2027-03-28T01:00Z", "2027-10-31T01:00Z", "2027-04-03T15:00Z"]).map(moment),
    st.floats(-7200, 7200),
)
def test_next_run_is_ahead_and_the_last_is_behind(cron, zone, change_at, offset_seconds):
    now = change_at + offset_seconds
    assert timing.last_before(cron, zone, now) < now < timing.next_after(cron, zone, now)


@pytest.mark.parametrize(
    ("cron", "why"),
    [
        ("* * * * *", "15 minutes apart"),
        ("0,5 9 * * *", "15 minutes apart"),
        ("0,55 0,23 * * *", "15 minutes apart"),
        ("* 0 9 * * *", "five fields"),
        ("every day at 9", "five fields"),
        ("0 " + "1," * 500 + "1 * * *", "five fields"),
        ("0 25 * * *", "bad hour"),
        ("0 9 31 2 *", "bad day-of-month"),
        ("0 9 */31 * MON#2", "never comes"),
    ],
)
def test_cron_that_cannot_serve_is_refused_with_the_cause(cron, why):
    with pytest.raises(ValueError, match=why):
        timing.checked_cron(cron)


@pytest.mark.parametrize(
    ("typed", "expected"), [(" 0  9 * *\tMON ", "0 9 * * MON"), ("@Daily", "0 0 * * *")]
)
def test_cron_is_read_as_people_type_it(typed, expected):
    assert timing.checked_cron(typed) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("2027-07-01T09:00", "2027-07-01T07:00Z"),
        ("2027-02-01 09:00:00", "2027-02-01T08:00Z"),
        ("2027-02-01T09:00-05:00", "2027-02-01T14:00Z"),
    ],
)
def test_time_is_in_the_zone_as_it_will_be_on_that_day(typed, expected):
    assert timing.at(typed, BERLIN, moment("2027-01-04T12:00Z")) == moment(expected)


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ("2027-01-04T12:30", r"It is now Mon 2027-01-04 13:00 \(Europe/Berlin\)"),
        ("2027-02-01", "a date and a time"),
        ("2027-02-30T09:00", "a date and a time"),
        ("tomorrow", "a date and a time"),
        ("2029-01-01T09:00", "at most 366 days"),
    ],
)
def test_time_that_cannot_serve_is_refused_with_the_cause(typed, why):
    with pytest.raises(ValueError, match=why):
        timing.at(typed, BERLIN, moment("2027-01-04T12:00Z"))


@pytest.mark.parametrize("typed", [0.5, -1, "soon", True, "nan", "inf", 10**400, [20]])
def test_delay_must_be_a_number_of_minutes_within_a_year(typed):
    with pytest.raises(ValueError, match=r"1 or more|at most 366 days"):
        timing.in_minutes(typed, 0)
