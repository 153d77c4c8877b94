"""Advancing one schedule whose time has come. Recovery after a crash is this same path.

A run is opened by a post, which is then claimed as a request like any message. The schedule moves
on only after that claim, so a crash in between finds the post and makes the same claim again.
"""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.schedules import changes, people, timing, wording
from slack_listener.schedules.opener import Opener
from slack_listener.schedules.schedule import (
    FAILURES_IN_A_ROW,
    Ending,
    LastRun,
    Opening,
    Progress,
    Schedule,
)
from slack_listener.schedules.store import NEVER, Entry, Schedules
from slack_listener.slack import markup
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.slack.message import Message
from slack_listener.slack.posting import ThreadGone
from slack_listener.state.leases import Lease
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request, Scheduled
from slack_listener.threads.thread import Result
from slack_listener.times import DAY_SECONDS

AGAIN_SECONDS = 300  # A run's outcome is looked for, and a refused post is tried, this often.
BUSY_SECONDS = 30  # A one-off looks this often at whether its thread is free.


class _EndedMeanwhile(Exception):
    """The schedule was cancelled while its post was being prepared."""


@dataclass
class Advancer:
    """It is for the holder of the schedules' lease."""

    lease: Lease
    ledger: Ledger
    opener: Opener
    directory: Directory
    clock: Clock
    mask: Callable[[str], str]
    may_ask: Callable[[str, str], bool]
    on_claim: Callable[[Request], None]

    def __post_init__(self) -> None:
        self._store = Schedules(self.ledger.records)

    def advance(self, entry: Entry) -> None:
        self._entry = entry
        schedule = self._store.get(entry.channel, entry.number)
        progress = self._store.progress(entry)
        if schedule is None or schedule.ending:
            self._store.clear(entry.channel, entry.number)
        elif progress:
            self._advance(schedule, self._with_outcome(progress), self.clock.cautious())

    def _advance(self, schedule: Schedule, progress: Progress, now: float) -> None:
        if progress.run:
            # The next run waits for this one, so that a slow schedule cannot pile up work.
            soonest = progress.next_at if progress.next_at > now else NEVER
            self._save(progress, min(soonest, now + AGAIN_SECONDS))
            return
        opening = progress.opening or _new_opening(schedule, progress, now)
        if opening is None:
            self._save(progress, progress.next_at)
        elif not progress.opening and self._is_thread_busy(schedule):
            self._save(progress, now + BUSY_SECONDS)
        else:
            self._open(schedule, progress, self._if_allowed(schedule, opening, now), now)

    def _open(self, schedule: Schedule, progress: Progress, opening: Opening, now: float) -> None:
        try:
            post = self._post(schedule, progress, opening)
        except _EndedMeanwhile:
            self._store.clear(schedule.channel, schedule.number)
        except ThreadGone:
            self._end(schedule, progress, Ending.NOWHERE)
        except Refused as refusal:
            logs.warning("schedule_refused", channel=schedule.channel, error=refusal)
            self._after_refusal(schedule, progress, opening, now)
        else:
            if opening.ending:
                self._end(schedule, progress, opening.ending)
            else:
                self._begin_run(schedule, progress, post, now)

    def _with_outcome(self, progress: Progress) -> Progress:
        run = progress.run
        if run is None:
            return progress
        # The claim is read first, so that one that is released in between is found in the record.
        is_claimed = self.ledger.read_claim(run.thread, run.request) is not None
        outcomes = self.ledger.thread(run.thread).outcomes
        result = next((each.result for each in outcomes if each.request == run.request), None)
        if result is None and is_claimed:
            return progress
        return replace(
            progress, run=None, failures=progress.failures + 1 if result is Result.FAILED else 0
        )

    def _is_thread_busy(self, schedule: Schedule) -> bool:
        """A one-off needs a turn of its own, or it would be taken for a reply to another."""
        thread = ThreadKey(schedule.channel, schedule.thread_ts)
        return not schedule.cron and bool(self.ledger.claims(thread))

    def _if_allowed(self, schedule: Schedule, opening: Opening, now: float) -> Opening:
        """It is asked at every try, as an outage can hold up an opening for any length of time."""
        if opening.ending or not schedule.user or self.may_ask(schedule.channel, schedule.user):
            return opening
        return Opening(opening.due_at, now, Ending.NOT_ALLOWED)

    def _post(self, schedule: Schedule, progress: Progress, opening: Opening) -> Message:
        def save(changed: Opening) -> None:
            if self._store.get(schedule.channel, schedule.number) != schedule:
                raise _EndedMeanwhile
            self._save(replace(progress, opening=changed), self._entry.look_at)
            self.lease.check()

        who = people.name_of(schedule, self.directory)
        if opening.ending:
            text = wording.ended(schedule, opening.ending, who)
        else:
            text = wording.opening(schedule, who)
        return self.opener.post(schedule, opening, markup.inert(self.mask(text)), save)

    def _begin_run(self, schedule: Schedule, progress: Progress, post: Message, now: float) -> None:
        request = _request(schedule, progress, post, self.clock.now())
        if self.ledger.claim(request):
            logs.info("claimed", thread=post.thread, request=request.id, reason=Reason.SCHEDULE)
            self.on_claim(request)
        if not schedule.cron:
            self._end(schedule, progress, Ending.RAN)
            return
        next_at = timing.next_after(schedule.cron, schedule.zone, max(now, progress.next_at))
        running = Progress(
            next_at, run=LastRun(post.thread, request.id), failures=progress.failures
        )
        self._save(running, min(next_at, now + AGAIN_SECONDS))

    def _after_refusal(
        self, schedule: Schedule, progress: Progress, opening: Opening, now: float
    ) -> None:
        """Slack will not take the post, as when the channel is archived. That is a failed run."""
        if opening.ending:
            self._end(schedule, progress, opening.ending)
        elif schedule.cron:
            next_at = timing.next_after(schedule.cron, schedule.zone, now)
            self._save(Progress(next_at, failures=progress.failures + 1), next_at)
        else:
            self._save(
                Progress(progress.next_at, failures=progress.failures + 1), now + AGAIN_SECONDS
            )

    def _end(self, schedule: Schedule, progress: Progress, ending: Ending) -> None:
        if schedule.is_declared:
            changes.record_ending(self.ledger, schedule, ending)
            self._save(Progress(progress.next_at, is_stopped=True), NEVER)
        else:
            changes.end(self.ledger, schedule, ending)

    def _save(self, progress: Progress, look_at: float) -> None:
        self.lease.check()
        self._entry = self._store.move(self._entry, progress, look_at)


def _new_opening(schedule: Schedule, progress: Progress, now: float) -> Opening | None:
    if progress.failures >= FAILURES_IN_A_ROW:
        return Opening(int(now), now, Ending.FAILING)
    if progress.next_at > now:
        return None
    due_at = progress.next_at
    if schedule.cron:  # Runs that were missed collapse into the latest.
        due_at = max(due_at, timing.last_before(schedule.cron, schedule.zone, int(now) + 1))
    return Opening(due_at, now)


def _request(schedule: Schedule, progress: Progress, post: Message, now: float) -> Request:
    since = 0.0
    if schedule.cron:
        last_run_at = timing.last_before(schedule.cron, schedule.zone, progress.next_at)
        since = min(last_run_at, now - DAY_SECONDS)
    scheduled = Scheduled(schedule.number, schedule.prompt, bool(schedule.cron), since)
    message = replace(post, user=schedule.user, bot_id="", bot_name="") if schedule.user else post
    decision = Decision(Reason.SCHEDULE, from_bot=not schedule.user)
    return Request(post.ts, Origin.SCHEDULE, message, decision, now, scheduled=scheduled)
