"""One pass over the schedules that need something done. An idle tick never loads this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.problems import Problems
from slack_listener.schedules import building, changes, declared, people
from slack_listener.schedules.runner import Runner
from slack_listener.schedules.schedule import Ending
from slack_listener.schedules.store import Entry, Schedules
from slack_listener.slack.directory import Directory
from slack_listener.threads.ledger import Ledger

RETRY_SECONDS = 2


@dataclass
class Keeper:
    ledger: Ledger
    runner: Runner
    directory: Directory
    clock: Clock
    problems: Problems

    def __post_init__(self) -> None:
        self._store = Schedules(self.ledger.records)

    def match_file(self, wanted: declared.ByChannel) -> None:
        entries = self._store.entries()
        self.end(declared.outdated(wanted, entries), Ending.UNDECLARED)
        for channel, each in declared.missing(wanted, entries):
            zone = people.zone_of(each.user, self.directory)
            try:
                schedule, next_at = building.from_file(channel, each, zone, self.clock.now())
            except ValueError as error:
                self.problems.report(f"The schedule `{each.cron}` of {channel} is not set. {error}")
            else:
                changes.add(self.ledger, schedule, next_at)

    def end(self, entries: Sequence[Entry], ending: Ending) -> None:
        for entry in entries:
            schedule = self._store.get(entry.channel, entry.number)
            if schedule and not schedule.ending:
                changes.end(self.ledger, schedule, ending)
            else:
                self._store.clear(entry.channel, entry.number)

    def advance(self, due: Sequence[Entry], is_stopping: Callable[[], bool]) -> list[float]:
        """Returns the seconds that each must wait which met a fault. It holds up no other."""
        waits = []
        for entry in sorted(due, key=lambda each: each.look_at):
            if is_stopping():
                break
            try:
                self.runner.advance(entry)
            except Unavailable as fault:
                waits.append(fault.retry_seconds or RETRY_SECONDS)
                if not fault.retry_seconds:
                    logs.warning("schedule_delayed", channel=entry.channel, error=fault)
            except SetupError as problem:
                self.problems.report(problem)
        return waits
