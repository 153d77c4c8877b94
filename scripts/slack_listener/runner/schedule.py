"""How often the runner starts a poll, and what that takes of OpenHands Cloud's sandboxes."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from slack_listener.errors import SetupError
from slack_listener.runner.quota import Quota

OWN_RUNNER_SCHEDULES = {"poll": "* * * * *", "push": "*/5 * * * *"}

# A sandbox may take two minutes to start. At five or more apart, idle runs hold one at a time.
_CLOUD_SCHEDULES = (
    *(f"*/{minutes} * * * *" for minutes in (5, 10, 15, 20, 30)),
    "0 * * * *",
    *(f"0 */{hours} * * *" for hours in (2, 3, 4, 6, 8, 12)),
)
_SAMPLE_START = datetime(2024, 1, 1, tzinfo=UTC)
_SAMPLE_DAYS = 8  # Every day of the week is in it, and the step from one week to the next.


class Pace(NamedTuple):
    daily_polls: int  # This is on the busiest day.
    longest_gap_minutes: int


def pace(schedule: str) -> Pace | None:
    """None if it is too rare to tell, or written in a way that only the runner knows."""
    end = _SAMPLE_START + timedelta(days=_SAMPLE_DAYS)
    if len(schedule.split()) != 5:
        return None
    try:
        times = CronSim(schedule, _SAMPLE_START - timedelta(seconds=1))
        starts = list(takewhile(lambda each: each < end, times))
    except CronSimError:
        return None
    if len(starts) < 2:
        return None
    days = [each.day for each in starts]
    gap = max(later - earlier for earlier, later in pairwise(starts))
    return Pace(max(map(days.count, set(days))), gap // timedelta(minutes=1))


def default(mode: str, quota: Quota | None) -> str:
    """In Cloud, the most frequent that leaves half of the day's sandboxes for other use."""
    if quota is None:
        return OWN_RUNNER_SCHEDULES[mode]
    for schedule in _CLOUD_SCHEDULES:
        found = pace(schedule)
        if found and (quota.daily is None or 2 * _sandboxes(found, mode) <= quota.daily):
            return schedule
    raise SetupError(
        f"Your limit of {quota.daily} sandboxes a day in OpenHands Cloud is too low for {mode}"
        " mode. Ask for more under Settings, Quota, or run the listener from cron. `--schedule`"
        " overrides this."
    )


def describe_cost(schedule: str, mode: str, quota: Quota) -> list[str]:
    found = pace(schedule)
    lines = ["In OpenHands Cloud, every run starts a sandbox, as your own conversations do."]
    if quota.daily is None:
        lines.append("Your account has no daily limit on them.")
    elif quota.is_assumed:
        lines.append(f"It did not tell your limit, so the usual {quota.daily} a day is assumed.")
    else:
        lines.append(f"Your limit is {quota.daily:,} a day.")
    if found:
        lines += _describe_pace(found, mode, quota)
    if mode == "push":
        lines.append("Each mention, phrase and thread reply in the bot's channels starts one more.")
    lines.append(
        "A run holds its sandbox until its turns end. At your limit on running sandboxes, Cloud"
        " skips the run or pauses your oldest sandbox. Cron has no such limits."
    )
    return lines


def _describe_pace(found: Pace, mode: str, quota: Quota) -> list[str]:
    sandboxes, minutes = _sandboxes(found, mode), found.longest_gap_minutes
    gap = f"{minutes} min" if minutes < 120 else f"{minutes / 60:g} h"
    waiting = "A request" if mode == "poll" else "A reaction, a schedule or a missed event"
    lines = [f"This schedule starts {sandboxes:,} a day. {waiting} can wait {gap}."]
    if quota.daily is not None and sandboxes > quota.daily:
        lines.append(
            "That is past the limit. Once it is reached, the listener stops until midnight UTC, and"
            " you can start no conversation of your own."
        )
    return lines


def _sandboxes(found: Pace, mode: str) -> int:
    """In push mode a poll takes two runs: the waker's, and the listener's."""
    return found.daily_polls * (2 if mode == "push" else 1)
