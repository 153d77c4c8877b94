"""A listener's schedules: those that come next, and what a tick would do about them now."""

from collections.abc import Iterator
from enum import StrEnum
from functools import partial

from msgspec import Struct

from slack_listener import background
from slack_listener.cli import terminal
from slack_listener.cli.listener import Listener
from slack_listener.schedules import building, declared, people
from slack_listener.schedules.schedule import Progress, Schedule
from slack_listener.schedules.store import Entry, Schedules

SCHEDULES_READ = 10


class Fate(StrEnum):
    WAITS = "waits"
    STOPPED = "stopped"
    WOULD_RUN = "would_run"
    WOULD_BE_SET = "would_be_set"
    WOULD_END = "would_end"


class Planned(Struct):
    channel: str
    number: int  # It is 0 until the schedule is set.
    user: str
    cron: str
    zone: str
    prompt: str
    next_at: float
    failures: int
    fate: Fate


def upcoming(listener: Listener) -> tuple[list[Planned], int]:
    """Those that have stopped and the soonest of the rest, with how many there are in all."""
    store = Schedules(listener.records)
    entries = sorted(store.entries(), key=lambda each: (not each.is_stopped, each.look_at))
    found = _read(store, entries[:SCHEDULES_READ])
    planned = [
        _planned(schedule, progress, Fate.STOPPED if progress.is_stopped else Fate.WAITS)
        for schedule, progress in found
    ]
    return planned, len(planned) + len(entries[SCHEDULES_READ:])


def rehearse(listener: Listener, problems: list[str]) -> Iterator[Planned]:
    """What a tick would run, end or set now, under today's settings."""
    store, now = Schedules(listener.records), listener.clock.now()
    entries, wanted = store.entries(), declared.by_channel(listener.settings, listener.tied_names)
    outdated = declared.outdated(wanted, entries)
    for schedule, progress in _read(store, outdated):
        yield _planned(schedule, progress, Fate.WOULD_END)
    due = [each for each in entries if each.look_at <= now and each not in outdated]
    for schedule, progress in _read(store, due):
        if progress.next_at <= now:
            channel, user = schedule.channel, schedule.user
            may_run = listener.watches(channel) and (not user or listener.may_ask(channel, user))
            yield _planned(schedule, progress, Fate.WOULD_RUN if may_run else Fate.WOULD_END)
    for channel, each in declared.missing(wanted, entries):
        zone = people.zone_of(each.user, listener.slack.directory)
        try:
            schedule, next_at = building.from_file(channel, each, zone, now)
        except ValueError as error:
            problems.append(f"The schedule `{each.cron}` of {channel} would not be set. {error}")
        else:
            yield _planned(schedule, Progress(next_at), Fate.WOULD_BE_SET)


def _read(store: Schedules, entries: list[Entry]) -> list[tuple[Schedule, Progress]]:
    """One that has ended, or has just moved on, is left out."""
    found = background.map_all("schedules", partial(_read_one, store), entries)
    return [(each, progress) for each, progress in found if each and progress and not each.ending]


def _read_one(store: Schedules, entry: Entry) -> tuple[Schedule | None, Progress | None]:
    return store.get(entry.channel, entry.number), store.progress(entry)


def _planned(schedule: Schedule, progress: Progress, fate: Fate) -> Planned:
    return Planned(
        channel=schedule.channel,
        number=schedule.number,
        user=schedule.user,
        cron=schedule.cron,
        zone=schedule.zone,
        prompt=terminal.excerpt(schedule.prompt),
        next_at=progress.next_at,
        failures=progress.failures,
        fate=fate,
    )
