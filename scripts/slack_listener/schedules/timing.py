"""When a schedule runs. A time that will not do raises ValueError, in words for its giver."""

import math
import re
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from slack_listener.times import DAY_SECONDS

LEAST_GAP_MINUTES = 15
FARTHEST_DAYS = 366
CRON_CHARACTERS = 100

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}
_EPOCH = datetime.fromtimestamp(0, UTC)
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.{0,20}")


def checked_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except KeyError, ValueError, OSError:
        raise ValueError("`time_zone` must be a name such as Europe/Berlin.") from None


def checked_cron(typed: str) -> str:
    cron = " ".join(_NICKNAMES.get(typed.strip().lower(), typed).split())
    if len(cron) > CRON_CHARACTERS or cron.count(" ") != 4:
        raise ValueError("`cron` must have five fields, such as `0 9 * * 1-5`.")
    try:
        times = CronSim(cron, _EPOCH)
    except CronSimError as error:
        raise ValueError(f"`cron` cannot be read: {str(error).lower()}.") from None
    minutes = sorted(60 * hour + minute for hour in times.hours for minute in times.minutes)
    gaps = (later - earlier for earlier, later in pairwise([*minutes, minutes[0] + 24 * 60]))
    if min(gaps) < LEAST_GAP_MINUTES:
        raise ValueError(f"Runs must be at least {LEAST_GAP_MINUTES} minutes apart.")
    if next(times, None) is None:
        raise ValueError("`cron` names a day that never comes.")
    return cron


def in_minutes(typed: object, now: float) -> int:
    try:
        minutes = float(str(typed))
    except ValueError:
        minutes = math.nan
    if not minutes >= 1:
        raise ValueError("`in_minutes` must be a number, 1 or more.")
    return _ahead(now + minutes * 60, now)


def at(typed: str, zone: str, now: float) -> int:
    try:
        moment = datetime.fromisoformat(typed if _DATE_AND_TIME.fullmatch(typed) else "")
    except ValueError:
        raise ValueError("`at` must be a date and a time, such as 2030-01-31T09:00.") from None
    due_at = (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).timestamp()
    if due_at <= now:
        raise ValueError(f"That time has passed. It is now {local(now, zone)}.")
    return _ahead(due_at, now)


def next_after(cron: str, zone: str, moment: float) -> int:
    # In the hour that is repeated when clocks go back, cronsim can first name a time gone by.
    times = (each.timestamp() for each in CronSim(cron, _in_zone(moment, zone)))
    return int(next(each for each in times if each > moment))


def last_before(cron: str, zone: str, moment: float) -> int:
    times = (each.timestamp() for each in CronSim(cron, _in_zone(moment, zone), reverse=True))
    last = int(next(each for each in times if each < moment))
    # From the second pass of a repeated hour, cronsim overlooks the later runs of the first.
    following = next_after(cron, zone, last)
    while following < moment:
        last, following = following, next_after(cron, zone, following)
    return last


def in_words(cron: str) -> str:
    words = CronSim(cron, _EPOCH).explain()
    return words[0].lower() + words[1:]


def local(moment: float, zone: str) -> str:
    return f"{_in_zone(moment, zone):%a %Y-%m-%d %H:%M} ({zone})"


def _in_zone(moment: float, zone: str) -> datetime:
    return datetime.fromtimestamp(moment, ZoneInfo(zone))


def _ahead(due_at: float, now: float) -> int:
    if due_at > now + FARTHEST_DAYS * DAY_SECONDS:
        raise ValueError(f"A one-off can be at most {FARTHEST_DAYS} days ahead.")
    return math.ceil(due_at)
