"""What `doctor` says of the schedules in the channel file, and of the stored ones."""

import time
from collections.abc import Callable, Iterator, Mapping

from slack_listener.findings import Finding, Setup, fail, ok, warn
from slack_listener.schedules import building, declared, people, timing
from slack_listener.schedules.store import Schedules
from slack_listener.settings import Settings
from slack_listener.settings.schedules import DeclaredSchedule

CHECK = "schedules"


def check(
    setup: Setup,
    tied: Mapping[str, str],
    settings_for: Callable[[str], Settings],
    may_ask: Callable[[str, str], bool],
) -> Iterator[Finding]:
    store = Schedules(setup.records)
    entries = store.entries()
    stopped = {each.id for each in entries if each.is_stopped}
    for channel, wanted in declared.by_channel(setup.settings, tied).items():
        for each in wanted:
            if not setup.watches(channel):
                yield _failed(channel, each, "The listener does not read that channel.")
            elif settings_for(channel).reply_mode == "none":
                yield _failed(channel, each, "A run opens with a post, and `reply_mode` is none.")
            elif each.user and not may_ask(channel, each.user):
                yield _failed(channel, each, f"Its user, {each.user}, may not ask there.")
            elif declared.id_of(channel, each) in stopped:
                yield _failed(channel, each, "It was stopped. Change it to start it again.")
            else:
                yield _try(setup, channel, each)
    for name, table in setup.settings.overrides.items():
        if name.startswith("#") and name not in tied:
            why = "The bot is in no such channel. Invite it there, or name the table by its id."
            yield from (_failed(name, each, why) for each in table.get("schedules", ()))
    own = [each for each in entries if not each.is_declared]
    for channel in sorted({each.channel for each in own}):
        if not setup.watches(channel):
            yield warn(CHECK, f"{channel} has schedules, which cannot run as it is no longer read.")
        elif settings_for(channel).reply_mode == "none":
            yield warn(CHECK, f"{channel} has schedules, which cannot run as `reply_mode` is none.")


def _try(setup: Setup, channel: str, wanted: DeclaredSchedule) -> Finding:
    zone = people.zone_of(wanted.user, setup.slack.directory)
    try:
        schedule, next_at = building.from_file(channel, wanted, zone, time.time())
    except ValueError as error:
        return _failed(channel, wanted, str(error))
    upcoming = timing.local(next_at, schedule.zone)
    return ok(CHECK, f"{channel}: {timing.in_words(schedule.cron)}, next on {upcoming}.")


def _failed(channel: str, wanted: DeclaredSchedule, why: str) -> Finding:
    return fail(CHECK, f"`{wanted.cron}` in {channel} cannot run. {why}")
