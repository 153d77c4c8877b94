"""Making a schedule's post exactly once: record the try, send, and after a doubt look first."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from slack_listener.backoff import persistently
from slack_listener.clock import TOLERANCE_SECONDS, Clock
from slack_listener.errors import LeaseLost, Unavailable
from slack_listener.schedules.schedule import Opening, Schedule, marker
from slack_listener.schedules.store import Schedules
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.message import Message
from slack_listener.slack.posting import ThreadGone
from slack_listener.slack.workspace import Workspace
from slack_listener.state.leases import Lease
from slack_listener.thread_key import ThreadKey


@dataclass
class Opener:
    lease: Lease
    store: Schedules
    slack: Workspace
    clock: Clock
    began_at: float  # What was due before this may have been posted under state that is now lost.
    settle_seconds: float  # An accepted post may take this long to show.

    def post(
        self, schedule: Schedule, opening: Opening, text: str, save: Callable[[Opening], None]
    ) -> Message:
        """`save` stores the opening, and raises unless this tick may still act on it."""
        copies = []
        if opening.tried_at or opening.due_at < self.began_at:
            copies = self._find(schedule, opening, save)
        if copies:
            return self._keep_first(schedule, opening, copies)
        self._prepare(schedule, opening, save)
        poster, name = self.slack.poster, marker(schedule, opening)
        try:
            sent = poster.announce(schedule.channel, _thread_ts(schedule), name, text)
            return self._keep_first(schedule, opening, [sent])
        except Unavailable:
            self._withdraw_if_overtaken(schedule, opening)
            raise

    def _prepare(
        self, schedule: Schedule, opening: Opening, save: Callable[[Opening], None]
    ) -> None:
        poster, thread = self.slack.poster, ThreadKey(schedule.channel, _thread_ts(schedule))
        poster.queue_up(thread, marker(schedule, opening))
        if thread.ts and not poster.has_parent(thread):
            raise ThreadGone
        save(replace(opening, tried_at=self.clock.now(), searched_to=""))

    def _keep_first(self, schedule: Schedule, opening: Opening, copies: list[Message]) -> Message:
        first = self.store.first_post(marker(schedule, opening), opening.began_at, copies[0].ts)
        for copy in (each for each in copies if each.ts != first):
            with suppress(Refused):
                self.slack.poster.delete(schedule.channel, copy.ts)
        return replace(copies[0], ts=first, thread_ts=_thread_ts(schedule) or first)

    def _withdraw_if_overtaken(self, schedule: Schedule, opening: Opening) -> None:
        """A successor may have moved the schedule on, and then nobody would look for this copy."""

        def withdraw() -> None:
            whole_search = replace(opening, tried_at=0.0, searched_to="")
            copies = self._find(schedule, whole_search, save=lambda opening: None)
            if copies:
                self._keep_first(schedule, opening, copies)

        try:
            self.lease.check()
        except LeaseLost, Unavailable:  # A store that cannot say is no proof that we hold it.
            time.sleep(self.settle_seconds)
            with suppress(Unavailable, Refused):
                persistently(withdraw)

    def _find(
        self, schedule: Schedule, opening: Opening, save: Callable[[Opening], None]
    ) -> list[Message]:
        """The copies that Slack has, oldest first."""
        age_seconds = abs(self.clock.now() - opening.tried_at)
        is_settled = age_seconds >= self.settle_seconds
        me, wanted = self.slack.directory.me, marker(schedule, opening)
        found, searched_to = [], opening.searched_to
        try:
            for messages in self._pages(schedule, opening):
                found += [each for each in messages if each.marker == wanted and me.wrote(each)]
                searched_to = messages[0].ts if messages else searched_to
        except Unavailable:
            # An app that is capped at one read a minute gets one page a try.
            if is_settled and not found and searched_to != opening.searched_to:
                save(replace(opening, searched_to=searched_to))
            if not found:
                raise
        if not (found or is_settled):
            raise Throttled("a post may still be on its way", self.settle_seconds - age_seconds)
        return sorted(found, key=lambda each: each.at)

    def _pages(self, schedule: Schedule, opening: Opening) -> Iterator[list[Message]]:
        reader, since = self.slack.reader, opening.due_at - TOLERANCE_SECONDS
        if _thread_ts(schedule):
            yield reader.thread(ThreadKey(schedule.channel, schedule.thread_ts), since)
            return
        for page in reader.history_pages(schedule.channel, since, opening.searched_to):
            yield page.messages


def _thread_ts(schedule: Schedule) -> str:
    """A one-off carries on in its thread. Each run of a recurring schedule opens a new one."""
    return "" if schedule.cron else schedule.thread_ts
