"""Schedules in the store.

A `schedule:` key holds what was asked for. A `next:` key holds its progress, and has in its name
the time at which it next needs a look, so that one listing finds all that is due. Progress is
never rewritten: each change is a new key with a higher step, and a late write is passed over.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from slack_listener.schedules.schedule import DECLARED, Ending, Progress, Schedule
from slack_listener.state.records import Records
from slack_listener.times import DAY_SECONDS, day

NEVER = 9_999_999_999


class Entry(NamedTuple):
    """What the name of a `next:` key says."""

    channel: str
    number: int
    id: str
    step: int
    look_at: int

    @property
    def key(self) -> str:
        return f"next:{self.channel}:{self.number}:{self.id}:{self.step}:{self.look_at}"

    @property
    def is_declared(self) -> bool:
        return self.id.startswith(DECLARED)

    @property
    def is_stopped(self) -> bool:
        return self.look_at == NEVER


class Schedules:
    def __init__(self, records: Records) -> None:
        self._records = records

    def entries(self, channel: str = "") -> list[Entry]:
        """The latest of each schedule's, in the order of their numbers."""
        latest = {(each.channel, each.number): each for each in self._all_entries(channel)}
        return list(latest.values())

    def get(self, channel: str, number: int) -> Schedule | None:
        return self._records.get(_key(channel, number), Schedule)

    def progress(self, entry: Entry) -> Progress | None:
        """It is None if the schedule has moved on since the entry was listed."""
        return self._records.get(entry.key, Progress)

    def in_channel(self, channel: str) -> list[tuple[Schedule, Progress]]:
        """Those that have not ended."""
        while True:
            found = [
                (self.get(channel, each.number), self.progress(each))
                for each in self.entries(channel)
            ]
            if all(progress for _, progress in found):
                return [
                    (schedule, progress)
                    for schedule, progress in found
                    if schedule and progress and not schedule.ending
                ]

    def add(self, schedule: Schedule, next_at: int) -> Schedule:
        """Returns it with its number."""
        channel = schedule.channel
        taken = (number for _, number in self._numbers(f"{channel}:"))
        schedule = replace(schedule, number=max(taken, default=0) + 1)
        while not self._records.create(_key(channel, schedule.number), schedule):
            schedule = replace(schedule, number=schedule.number + 1)
        entry = Entry(channel, schedule.number, schedule.id, 0, next_at)
        self._records.put(entry.key, Progress(next_at))
        return schedule

    def move(self, entry: Entry, progress: Progress, look_at: float) -> Entry:
        moved = entry._replace(step=entry.step + 1, look_at=int(look_at))
        self._records.put(moved.key, progress, deleting=[entry.key])
        return moved

    def end(self, schedule: Schedule, ending: Ending, cancelled_by: str = "") -> None:
        """It runs no more from here on, whatever progress is still stored. `clear` removes that."""
        ended = replace(schedule, ending=ending, cancelled_by=cancelled_by)
        self._records.put(_key(schedule.channel, schedule.number), ended)

    def clear(self, channel: str, number: int) -> None:
        for key in self._keys_of(channel, number):
            self._records.delete(key)

    def first_post(self, marker: str, began_at: float, ts: str) -> str:
        """A holder that froze can post beside its successor. The first to say so here counts."""
        key = f"opened:{day(began_at)}:{marker}"
        return ts if self._records.create(key, ts) else self._records.get(key, str) or ts

    def stale_keys(self, now: float) -> Iterator[str]:
        """A channel's highest number is kept, ended or not, so that it is not given again."""
        yesterday = now - DAY_SECONDS
        kept_from = f"opened:{day(yesterday)}"
        yield from (key for key in self._records.keys("opened:") if key < kept_from)
        entries = self._all_entries()
        latest = {(each.channel, each.number): each for each in entries}
        yield from (each.key for each in entries if each != latest[each.channel, each.number])
        numbers = sorted(self._numbers())
        highest = dict(numbers)
        for channel, number in numbers:
            if (channel, number) not in latest and number != highest[channel]:
                schedule = self.get(channel, number)
                # The listing is not atomic, so one that has not ended is looked for again.
                is_over = schedule and (schedule.ending or not self._keys_of(channel, number))
                if schedule and is_over and schedule.set_at < yesterday:
                    yield _key(channel, number)

    def _keys_of(self, channel: str, number: int) -> list[str]:
        return self._records.keys(f"next:{channel}:{number}:")

    def _all_entries(self, channel: str = "") -> list[Entry]:
        keys = self._records.keys(f"next:{channel}:" if channel else "next:")
        names = (key.split(":")[1:] for key in keys)
        return sorted(
            Entry(place, int(number), name, int(step), int(look_at))
            for place, number, name, step, look_at in names
        )

    def _numbers(self, prefix: str = "") -> list[tuple[str, int]]:
        names = (key.split(":") for key in self._records.keys(f"schedule:{prefix}"))
        return [(channel, int(number)) for _, channel, number in names]


def _key(channel: str, number: int) -> str:
    return f"schedule:{channel}:{number}"
