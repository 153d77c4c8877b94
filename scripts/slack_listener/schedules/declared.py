"""Keeping the stored schedules in step with those of the channel file."""

from collections.abc import Mapping, Sequence

from slack_listener.schedules.schedule import DECLARED, identify
from slack_listener.schedules.store import Entry
from slack_listener.settings import Settings
from slack_listener.settings.schedules import DeclaredSchedule

type ByChannel = Mapping[str, Sequence[DeclaredSchedule]]


def has_any(settings: Settings) -> bool:
    return any(table.get("schedules") for table in settings.overrides.values())


def by_channel(settings: Settings, tied: Mapping[str, str]) -> ByChannel:
    """`tied` gives channel ids by their `#name`. A channel's table by id wins over that by name."""
    named_first = sorted(settings.overrides.items(), key=lambda each: not each[0].startswith("#"))
    return {
        tied.get(name, name): table["schedules"]
        for name, table in named_first
        if "schedules" in table and (name in tied or not name.startswith("#"))
    }


def id_of(channel: str, declared: DeclaredSchedule) -> str:
    return DECLARED + identify(channel, *declared)


def missing(wanted: ByChannel, entries: Sequence[Entry]) -> list[tuple[str, DeclaredSchedule]]:
    stored = {each.id for each in entries}
    return [
        (channel, each)
        for channel, declared in wanted.items()
        for each in declared
        if id_of(channel, each) not in stored
    ]


def outdated(wanted: ByChannel, entries: Sequence[Entry]) -> list[Entry]:
    """Of two copies of one, which a tick that froze can leave, the first is kept."""
    unmatched = {id_of(channel, each) for channel, declared in wanted.items() for each in declared}
    found = []
    for entry in (each for each in entries if each.is_declared):
        if entry.id not in unmatched:
            found.append(entry)
        unmatched.discard(entry.id)
    return found
