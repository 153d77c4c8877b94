"""Claims, threads and scan progress, written once above any store.

A claim exists for as long as its request is unfinished, so listing claims finds all the work.
After that, its thread's record says that it was done.

A holder can freeze between checking its lease and writing, and no store can refuse that write.
So whoever takes over moves the record to a new key, and the late write lands on the old one.

A KV store can list a kind of key only by paging through all that sort before it. So the kinds
that a tick or a turn lists have early names and short lives, and `thread:` comes after them.
"""

from collections.abc import Iterator
from functools import partial
from weakref import WeakKeyDictionary

from msgspec import Struct

from slack_listener.clock import Clock
from slack_listener.errors import LeaseLost, SetupError
from slack_listener.slack.message import Identity, Message
from slack_listener.sources.polling.cursors import Progress
from slack_listener.state.leases import Lease, Leases
from slack_listener.state.records import Records
from slack_listener.state.store import Store
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.rates import Rates
from slack_listener.threads.spending import Spending
from slack_listener.threads.thread import Request, Thread
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS, day, hour


class Header(Struct):
    bot: str = ""
    paused: bool = False


class Ledger:
    def __init__(self, store: Store, clock: Clock, lease_seconds: float) -> None:
        self.records = Records(store)
        self.leases = Leases(self.records, clock, lease_seconds)
        self.spending = Spending(self.records)
        self.rates = Rates(self.records)
        self._homes: WeakKeyDictionary[Lease, str] = WeakKeyDictionary()

    def header(self) -> Header:
        """Read first, as it refuses a newer format before anything is written."""
        return self.records.get("header", Header) or Header()

    def set_paused(self, paused: bool) -> None:
        self.records.put("header", Header(self.header().bot, paused))

    def belong_to(self, me: Identity, header: Header) -> None:
        """Refuse state that another bot wrote: this one would run its requests."""
        bot = f"{me.team}:{me.user}"
        if not header.bot:
            self.records.put("header", Header(bot, header.paused))
        elif header.bot != bot:
            raise SetupError(
                f"This state belongs to another bot ({header.bot}). "
                "Give each listener its own SLACK_STATE_DIR."
            )

    def claim(self, request: Request) -> bool:
        return self.records.create(f"claim:{request.message.thread}:{request.id}", request)

    def is_first_copy(self, message: Message) -> bool:
        """Slack can store one send twice, with two `ts` and one client id."""
        if not message.client_id.replace("-", "").isalnum():
            return True
        key = f"twin:{day(message.at)}:{message.channel}:{message.client_id}"
        return self.records.is_first(key, message.ts)

    def open_claims(self) -> dict[ThreadKey, list[str]]:
        """The ids of every unfinished request, oldest first, by thread."""
        found: dict[ThreadKey, list[str]] = {}
        for key in self.records.keys("claim:"):
            _, channel, thread_ts, request_id = key.split(":")
            found.setdefault(ThreadKey(channel, thread_ts), []).append(request_id)
        return found

    def claims(self, thread: ThreadKey, known: dict[str, Request] | None = None) -> list[Request]:
        """A thread's unfinished requests, oldest first. Those in `known` are not read again."""
        prefix = f"claim:{thread}:"
        found = (
            (known or {}).get(key.removeprefix(prefix)) or self.records.get(key, Request)
            for key in self.records.keys(prefix)
        )
        return [each for each in found if each]

    def release_claim(self, thread: ThreadKey, request_id: str) -> None:
        self.records.delete(f"claim:{thread}:{request_id}")

    def hold(self, key: ThreadKey) -> Lease | None:
        """A thread's lease, unless another tick has it."""
        return self.leases.acquire(str(key), take_over=partial(self._move, key))

    def thread(self, key: ThreadKey) -> Thread:
        return self.records.get(_home(key, self._moves(key)), Thread) or Thread(key)

    def thread_keys(self) -> list[ThreadKey]:
        return self._threads_under("thread:")

    def save(self, thread: Thread, lease: Lease) -> None:
        if lease not in self._homes:
            self._homes[lease] = _home(thread.key, self._moves(thread.key))
        lease.check()
        self.records.put(self._homes[lease], thread)
        if not lease.is_live:  # A successor may have moved the record before this write.
            raise LeaseLost(str(thread.key))

    def note_failure(self, thread: ThreadKey, at: float) -> None:
        """An index, so that finding what failed does not take reading every thread."""
        self.records.put(f"failed:{day(at)}:{thread}", None)

    def failed_threads(self, at: float) -> list[ThreadKey]:
        """Where a request failed on the UTC day of `at`."""
        return self._threads_under(f"failed:{day(at)}:")

    def use_approval(self, thread: ThreadKey, action: str) -> bool:
        """True once for each action, so that it cannot run again after a crash."""
        return self.records.create(f"used:{thread}:{action}", None)

    def forget(self, thread: Thread, lease: Lease) -> None:
        """Delete a finished thread, leaving a mark that keeps its requests from coming back."""
        newest = max([thread.forgotten_until, *(each.at for each in thread.outcomes)])
        if newest > self.forgotten_until(thread.key.channel):
            self.records.put(f"pruned:{thread.key.channel}", newest)
        homes = [_home(thread.key, each) for each in range(self._moves(thread.key) + 1)]
        for earlier in homes[:-1]:  # Or a crash halfway would uncover an unfinished record.
            lease.check()
            self.records.put(earlier, thread)
        for home in reversed(homes):
            lease.check()
            self.records.delete(home)

    def stale_keys(self, now: float, backlog_since: float) -> Iterator[str]:
        """Those that nothing will ask about again, other than threads and leases.

        Requests from `backlog_since` on may still be waiting, and each counts in its own hour.
        """
        kept_from = {
            "rate": hour(backlog_since - HOUR_SECONDS),
            "spend": day(now),
            "failed": day(now - DAY_SECONDS),
            "twin": day(now - DAY_SECONDS),
        }
        for kind, date in kept_from.items():
            yield from (key for key in self.records.keys(f"{kind}:") if key < f"{kind}:{date}")
        if used := self.records.keys("used:"):
            kept = set(self.thread_keys())
            yield from (key for key in used if ThreadKey.parse(key.partition(":")[2]) not in kept)

    def forgotten_until(self, channel: str) -> float:
        return self.records.get(f"pruned:{channel}", float) or 0.0

    def progress(self) -> Progress:
        return self.records.get("progress", Progress) or Progress()

    def save_progress(self, progress: Progress) -> None:
        self.records.put("progress", progress)

    def _threads_under(self, prefix: str) -> list[ThreadKey]:
        keys = self.records.keys(prefix)
        return sorted({ThreadKey.parse(key.removeprefix(prefix)) for key in keys})

    def _moves(self, key: ThreadKey) -> int:
        """Counted by probing, as a listing costs a KV store a call for each thousand keys.

        It looks past one gap, which a holder leaves if it freezes while pruning.
        """
        moves, probe = 0, 1
        while probe <= moves + 2:
            if self.records.get(_home(key, probe), Thread):
                moves = probe
            probe += 1
        return moves

    def _move(self, key: ThreadKey, lease: Lease) -> None:
        moves = self._moves(key)
        thread = self.records.get(_home(key, moves), Thread) or Thread(key)
        lease.check()
        self.records.create(_home(key, moves + 1), thread)


def _home(key: ThreadKey, moves: int) -> str:
    return f"thread:{key}:{moves:04d}" if moves else f"thread:{key}"
