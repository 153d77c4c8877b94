"""One pass over the schedules that need something done. An idle tick never loads this."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import LeaseLost, SetupError, Unavailable
from slack_listener.problems import Problems
from slack_listener.schedules import building, changes, declared, people
from slack_listener.schedules.advancer import Advancer
from slack_listener.schedules.schedule import Ending
from slack_listener.schedules.store import Entry, Schedules
from slack_listener.settings.schedules import DeclaredSchedule
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.threads.ledger import Ledger

RETRY_SECONDS = 2


@dataclass
class Keeper:
    ledger: Ledger
    advancer: Advancer
    directory: Directory
    clock: Clock
    problems: Problems

    def __post_init__(self) -> None:
        self._store = Schedules(self.ledger.records)
        self.retry_seconds: list[float] = []  # There is one for each that met a passing fault.

    def match_file(self, wanted: declared.ByChannel) -> None:
        entries = self._store.entries()
        self.end(declared.outdated(wanted, entries), Ending.UNDECLARED)
        for channel, each in declared.missing(wanted, entries):
            with self._alone(channel):
                self._declare(channel, each)

    def end(self, entries: Sequence[Entry], ending: Ending) -> None:
        for entry in entries:
            schedule = self._store.get(entry.channel, entry.number)
            if schedule and not schedule.ending:
                changes.end(self.ledger, schedule, ending)
            else:
                self._store.clear(entry.channel, entry.number)

    def advance(self, due: Sequence[Entry], is_stopping: Callable[[], bool]) -> None:
        for entry in sorted(due, key=lambda each: each.look_at):
            if is_stopping():
                break
            with self._alone(entry.channel):
                self.advancer.advance(entry)

    def _declare(self, channel: str, wanted: DeclaredSchedule) -> None:
        zone = people.zone_of(wanted.user, self.directory)
        try:
            schedule, next_at = building.from_file(channel, wanted, zone, self.clock.now())
        except ValueError as error:
            self.problems.report(f"The schedule `{wanted.cron}` of {channel} is not set. {error}")
        else:
            changes.add(self.ledger, schedule, next_at)

    @contextmanager
    def _alone(self, channel: str) -> Iterator[None]:
        """Whatever goes wrong with one schedule holds up no other."""
        try:
            yield
        except LeaseLost:
            raise
        except Unavailable as fault:
            self.retry_seconds.append(fault.retry_seconds or RETRY_SECONDS)
            if not fault.retry_seconds:
                logs.warning("schedule_delayed", channel=channel, error=fault)
        except Refused as refusal:
            self.problems.report(f"A schedule of {channel} has to wait. {refusal}")
        except SetupError as problem:
            self.problems.report(problem)
        except Exception as error:
            logs.defect("schedule_crashed", error, channel=channel)
