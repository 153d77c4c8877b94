"""The notes of one session, in order: its requests, and corrections as messages change."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from slack_listener import logs
from slack_listener.agent.interface import Note
from slack_listener.clock import Clock
from slack_listener.notes import origins, wording
from slack_listener.notes.changes import CURRENT_SECONDS, ChangeWatch
from slack_listener.notes.surroundings import Surroundings
from slack_listener.notes.writer import NoteWriter
from slack_listener.slack.message import Message
from slack_listener.threads import approvals, told, turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Thread

FRESH_CLAIM_SECONDS = 10  # A request that has waited for longer is read again.
WORKING_LOOK_SECONDS = 10
# A correction sets the agent's next action aside, so an app that keeps updating its message could
# hold the agent still. Each correction of context therefore doubles the rest before the next.
FIRST_REST_SECONDS = 5


class News(Protocol):
    """Another feature's notes for the agent, which are not requests."""

    def notes(self) -> list[Note]:
        """The notes that this session has not been given yet. It is called often."""

    def hear(self, note_id: str) -> bool:
        """The agent has read a note. Returns whether it was one of these."""


@dataclass
class NoteFeed:
    leased: LeasedThread
    surroundings: Surroundings
    writer: NoteWriter
    watch: ChangeWatch
    clock: Clock
    use_approval: Callable[[str], bool]
    news: Sequence[News] = ()

    def __post_init__(self) -> None:
        self._written: dict[str, str] = {}  # These are the digests of the messages in its notes.
        self._unheard: dict[str, dict[str, str]] = {}  # These are corrections, by their ids.
        self._opened_at = self.clock.steady()
        self._resting_until = -math.inf
        self._rest_seconds = FIRST_REST_SECONDS

    @property
    def is_outdated(self) -> bool:
        """Whether a message has changed since `opening` wrote of it."""
        return bool(self._changed(self._written))

    @property
    def has_unheard_correction(self) -> bool:
        return bool(self._unheard)

    def opening(self) -> list[Note]:
        """What the session starts with. If every request was deleted, this ends the turn."""
        leased = self.leased
        until, self._written, self._unheard = leased.thread.heard_until, {}, {}
        around = self.surroundings.in_thread(self._unheard_requests(), until)
        self._review_requests()
        if leased.thread.turn is None:
            return []
        notes = self._write(self._unheard_requests(), around, until)
        return [*self._correct(self._changed(leased.thread.told)), *notes]

    def further(self, requests: Sequence[Request]) -> list[Note]:
        """Requests that join the turn. Until they are saved in it, this may be called again."""
        joined = (each.made_at for each in self.leased.in_turn())
        until = max([self.leased.thread.heard_until, *joined])
        return self._write(requests, self.surroundings.in_thread(requests, until), until)

    def record(self, thread: Thread) -> Thread:
        """The transition for passing on the notes that were written."""
        return told.give(thread, self._written)

    def corrections(self) -> list[Note]:
        """What has changed while the agent works. Call it often: most calls cost nothing."""
        return [*self._due_corrections(), *(note for each in self.news for note in each.notes())]

    def hear(self, note_id: str) -> None:
        if note_id in self._unheard:
            self.leased.apply(told.correct, self._unheard[note_id])
            del self._unheard[note_id]
        elif not any(each.hear(note_id) for each in self.news):
            for request in self.leased.in_turn():
                if request.id == note_id:
                    self.leased.stage(turns.hear, request)

    def _due_corrections(self) -> list[Note]:
        digests, now = dict(self.leased.thread.told), self.clock.steady()
        for correction in self._unheard.values():
            digests |= correction
        if now - self._opened_at > WORKING_LOOK_SECONDS:
            self.watch.look(digests, WORKING_LOOK_SECONDS)
        changed = self._changed(digests)
        if not any(each.ts in self.watch.people_asked() for each in changed):
            if not changed or now < self._resting_until:
                return []
            self._resting_until = now + self._rest_seconds
            self._rest_seconds *= 2
        return self._correct(changed)

    def _unheard_requests(self) -> list[Request]:
        return [each for each in self.leased.in_turn() if each.id not in self.leased.turn.heard]

    def _review_requests(self) -> None:
        """See to what became of the requests while they waited for a place or an approval."""
        leased, verdict = self.leased, self.leased.thread.verdict
        approved = verdict.action if verdict and not verdict.refusal else ""
        asked = {each.message.ts: each.message.digest for each in leased.in_turn()}
        waited_seconds = self.clock.now() - leased.in_turn()[0].claimed_at
        if leased.thread.told or waited_seconds > FRESH_CLAIM_SECONDS:
            self.watch.look(asked | leased.thread.told, CURRENT_SECONDS, insist=bool(approved))
        # An approval that is used up may have had its action run, so it must not be called off.
        if approved and self._changed(self.watch.people_asked()) and self.use_approval(approved):
            leased.apply(approvals.revoke, wording.NOT_RUN)
        deleted = {each.ts for each in self._changed(asked) if each.deleted}
        if deleted and not leased.turn.may_have_begun:
            gone = [each for each in leased.in_turn() if each.message.ts in deleted]
            leased.apply(turns.withdraw, gone, self.clock.now())
            logs.info("withdrawn", thread=leased.key, request=gone[0].id)

    def _write(
        self, requests: Sequence[Request], around: Sequence[Message], until: float
    ) -> list[Note]:
        """The agent has been given the thread up to `until`."""
        notes, written = [], []
        for request in map(self._as_it_reads_now, requests):
            # A reaction may come long after its message, and so after replies to that.
            before = [
                each
                for each in around
                if until < each.at < request.made_at and each.ts != request.message.ts
            ]
            notes.append(self.writer.request(request, before, until))
            written += before if request.scheduled else [*before, request.message]
            until = max(until, request.made_at)
        self._written |= {each.ts: each.digest for each in written}
        return notes

    def _as_it_reads_now(self, request: Request) -> Request:
        """The agent may already have the claimed wording. It then needs a correction instead."""
        message = request.message
        changed = self.watch.changed({message.ts: message.digest}, request.claimed_at)
        is_edited = changed and not (changed[0].deleted or self.leased.turn.may_have_begun)
        return origins.edited(request, changed[0]) if is_edited else request

    def _changed(self, digests: dict[str, str]) -> list[Message]:
        """What was seen before the newest claim may be older than what that claim holds."""
        return self.watch.changed(digests, max(each.claimed_at for each in self.leased.in_turn()))

    def _correct(self, changed: Sequence[Message]) -> list[Note]:
        """After a crash the same change gets the same id, so the agent reads it only once."""
        if not changed:
            return []
        digests = {each.ts: each.digest for each in changed}
        number = self.leased.thread.corrections + len(self._unheard)
        note_id = f"change{number}-{hashlib.sha256(repr(digests).encode()).hexdigest()[:12]}"
        requests = {x.message.ts: x for x in self.leased.in_turn() if origins.is_typed(x)}
        note = self.writer.correction(note_id, changed, requests)
        self._unheard[note_id] = digests
        logs.info("correction", thread=self.leased.key, messages=len(changed))
        return [note]
