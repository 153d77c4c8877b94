"""A thread in the hands of its lease's holder, which is the only one that may change it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Concatenate

from slack_listener.audit.entry import Entry, Kind
from slack_listener.audit.journal import Journal
from slack_listener.state.leases import Lease
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import audited
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request
from slack_listener.threads.spending import Spend
from slack_listener.threads.thread import Thread, Turn


class LeasedThread:
    def __init__(self, ledger: Ledger, key: ThreadKey, lease: Lease) -> None:
        self.key = key
        self.lease = lease
        self._ledger = ledger
        self._thread, self._home = ledger.thread_and_home(key)
        self._saved = self._thread
        self._claims: dict[str, Request] = {}
        self._admitted: set[str] = set()
        self._journal = Journal(ledger.audit)
        # For each key of spending that is yet to be saved, this is the saved one that it replaces.
        self.unsaved_spending: dict[str, str] = {}

    @property
    def thread(self) -> Thread:
        return self._thread

    @property
    def turn(self) -> Turn:
        assert self._thread.turn, "The thread has no turn."
        return self._thread.turn

    def apply[**P](
        self,
        transition: Callable[Concatenate[Thread, P], Thread],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Save the changed thread, and only then adopt it. If this raises, nothing has changed."""
        changed = transition(self._thread, *args, **kwargs)
        if changed != self._thread:
            self._save(changed, self._entries_for(changed))

    def stage[**P](
        self,
        transition: Callable[Concatenate[Thread, P], Thread],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Adopt a change now, and save it with the next, which spares a call.

        This is only for a change that a later holder would work out again if it were lost.
        """
        changed = transition(self._thread, *args, **kwargs)
        self._journal.unsaved += self._entries_for(changed)
        self._thread = changed

    def stage_entry(self, user: str, kind: Kind, detail: str, once: str) -> None:
        """Add to the audit record with the next save."""
        entry = self._ledger.audit.entry(user, self.key, kind, detail, once)
        if all(entry.id != each.id for each in self._journal.unsaved):
            self._journal.unsaved.append(entry)

    def stage_spending(self, before: Spend, after: Spend) -> None:
        """Replace the turn's figure for the day with the next save."""
        is_replaced = before.day == after.day and before.key != after.key
        outdated = self.unsaved_spending.pop(before.key, before.key) if is_replaced else ""
        self.unsaved_spending.setdefault(after.key, outdated)

    def save_staged(self) -> None:
        if self._thread != self._saved or self._journal.unsaved:
            self._save(self._thread)

    def read_claims(self, known: Iterable[Request] = ()) -> None:
        found = self._ledger.claims(self.key, {each.id: each for each in known} | self._claims)
        self._claims = {each.id: each for each in found}
        self._admitted.update(self._thread.turn.requests if self._thread.turn else ())

    def claim(self, request_id: str) -> Request:
        return self._claims[request_id]

    def unfinished(self) -> list[Request]:
        """Oldest first, whether admitted or not."""
        found = (each for each in self._claims.values() if not self._thread.finished(each.id))
        return sorted(found, key=lambda each: each.at)

    def unadmitted(self) -> list[Request]:
        """Claims that nothing has been done about yet, oldest first."""
        return [each for each in self.unfinished() if each.id not in self._admitted]

    def admit(self, request: Request) -> None:
        self._admitted.add(request.id)

    def in_turn(self) -> list[Request]:
        return [self._claims[each] for each in self.turn.requests] if self._thread.turn else []

    def queued(self) -> list[Request]:
        """Admitted requests for the agent that no turn has taken yet, oldest first."""
        taken = self._thread.turn.requests if self._thread.turn else ()
        return [
            each
            for each in self.unfinished()
            if each.id in self._admitted and each.id not in taken and not each.decision.command
        ]

    @property
    def asker(self) -> str:
        """Whose share of the channel's posts the thread uses."""
        return next((each.asker for each in reversed(self._claims.values())), "")

    def release(self, request_id: str) -> None:
        self._ledger.release_claim(self.key, request_id)
        del self._claims[request_id]

    def release_finished(self) -> None:
        """Call this only when nothing is owed, as claims are what brings a later tick back."""
        finished = [each for each in self._claims if self._thread.finished(each)]
        if finished:
            self.lease.check()  # A successor's record may not say that they are finished.
        for request_id in finished:
            self.release(request_id)

    def _entries_for(self, changed: Thread) -> list[Entry]:
        audit = self._ledger.audit
        return [
            audit.entry(each.user, self.key, each.kind, each.detail, each.once)
            for each in audited.facts(self._thread, changed, self._claims, audit.mask)
        ]

    def _save(self, thread: Thread, entries: Sequence[Entry] = ()) -> None:
        """One call stores the thread, its spending and its entries, so they never disagree."""
        spending = self.unsaved_spending
        with self._journal.saving(entries) as (pages, replaced):
            adding = pages | dict.fromkeys(spending)
            deleting = [*replaced, *filter(None, spending.values())]
            self._ledger.save(thread, self.lease, self._home, adding, deleting)
        self._thread = self._saved = thread
        spending.clear()
