"""Claims and threads, written once above any store.

A claim exists for as long as its request is unfinished, so listing claims finds all the work.
After that, its thread's record says that it was done.

A holder can freeze just before it writes, and no store can refuse that write.
So whoever takes over moves the record to a new key, and the late write lands on the old one.

A KV store can list a kind of key only by paging through all that sort before it. So the kinds
that a tick or a turn lists have early names and short lives, and `thread:` comes after them.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from msgspec import Struct

from slack_listener.audit import log
from slack_listener.clock import Clock
from slack_listener.errors import LeaseLost, SetupError
from slack_listener.redaction import Mask
from slack_listener.slack.message import Identity, Message
from slack_listener.state.leases import Lease, Leases
from slack_listener.state.presence import Presence
from slack_listener.state.records import FORMAT, Records
from slack_listener.state.store import Store
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import format1, spending, usage
from slack_listener.threads.rates import Rates
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Thread
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS, day, hour

# These keys outlive their threads. Two copies of the state can be united without doubling them.
LASTING_PREFIXES = tuple(f"{each.KEY_KIND}:" for each in (log, spending, usage))


class Header(Struct):
    bot: str = ""
    paused: bool = False
    format: int = 1  # A tick has written the state in this format.

    def is_foreign(self, me: Identity) -> bool:
        return self.bot not in ("", _name(me))


class Ledger:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        lease_seconds: float,
        presence: Presence | None = None,
        mask: Mask | None = None,
    ) -> None:
        self.records = Records(store)
        self.audit = log.AuditLog(self.records, clock, mask or Mask())
        self.leases = Leases(self.records, clock, lease_seconds, presence)
        self.spending = spending.Spending(self.records)
        self.usage = usage.UsageHistory(self.records)
        self.rates = Rates(self.records)

    def header(self) -> Header:
        """Read this first, as it refuses a newer format before anything is written."""
        return self.records.get("header", Header) or Header()

    def set_paused(self, paused: bool) -> None:
        self.records.put("header", Header(self.header().bot, paused, FORMAT))

    def raise_format(self, header: Header) -> None:
        """An older release's tick reads the header every few seconds, and ends at a newer one."""
        if header.bot and header.format < FORMAT:
            self.records.put("header", Header(header.bot, header.paused, FORMAT))

    def belong_to(self, me: Identity, header: Header) -> None:
        """Refuse state that another bot wrote: this one would run its requests."""
        if not header.bot:
            self.records.put("header", Header(_name(me), header.paused, FORMAT))
        elif header.is_foreign(me):
            raise SetupError(
                f"This state belongs to another bot ({header.bot}). "
                "Give each listener its own SLACK_STATE_DIR."
            )

    def claim(self, request: Request) -> bool:
        return self.records.create(f"claim:{request.message.thread}:{request.id}", request)

    def is_first_copy(self, message: Message) -> bool:
        """Slack can store one send twice, with two `ts` and one client id."""
        key = _twin_key(message)
        return not key or self.records.is_first(key, message.ts)

    def is_new_send(self, message: Message) -> bool:
        """Note the send, and say whether nobody had. If so, it has never been claimed."""
        key = _twin_key(message)
        return bool(key) and self.records.create(key, message.ts)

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
        ids = (key.removeprefix(prefix) for key in self.records.keys(prefix))
        found = ((known or {}).get(each) or self.read_claim(thread, each) for each in ids)
        return [each for each in found if each]

    def read_claim(self, thread: ThreadKey, request_id: str) -> Request | None:
        return self.records.get(f"claim:{thread}:{request_id}", Request, format1.upgrade_request)

    def release_claim(self, thread: ThreadKey, request_id: str) -> None:
        self.records.delete(f"claim:{thread}:{request_id}")

    def hold(self, key: ThreadKey) -> Lease | None:
        """A thread's lease, unless another tick has it."""
        return self.leases.acquire(str(key), take_over=partial(self._move, key))

    def thread(self, key: ThreadKey) -> Thread:
        return self.thread_and_home(key)[0]

    def thread_and_home(self, key: ThreadKey) -> tuple[Thread, str]:
        """The thread, and the key under which its holder must save it."""
        thread, moves = self._latest(key)
        return thread, _home(key, moves)

    def thread_keys(self) -> list[ThreadKey]:
        return self._threads_under("thread:")

    def save(
        self,
        thread: Thread,
        lease: Lease,
        home: str,
        adding: Mapping[str, object] | None = None,
        deleting: Iterable[str] = (),
    ) -> None:
        """The store is not asked who holds the lease: a former holder writes to a former home."""
        if lease.is_live:
            self.records.put(home, thread, adding, deleting)
        if not lease.is_live:
            raise LeaseLost(str(thread.key))

    def note_failure(self, thread: ThreadKey, at: float) -> None:
        """Keep an index, so that finding what failed does not take reading every thread."""
        self.records.put(f"failed:{day(at)}:{thread}", None)

    def failed_threads(self, at: float) -> list[ThreadKey]:
        """Where a request failed on the UTC day of `at`."""
        return self._threads_under(f"failed:{day(at)}:")

    def use_approval(self, thread: ThreadKey, action: str) -> bool:
        """It returns True once for each action, so that it cannot run again after a crash."""
        return self.records.create(f"used:{thread}:{action}", None)

    def forget(self, thread: Thread, lease: Lease) -> None:
        """Delete a finished thread, leaving a mark that keeps its requests from coming back."""
        newest = max([thread.forgotten_until, *(each.at for each in thread.outcomes)])
        if newest > self.forgotten_until(thread.key.channel):
            self.records.put(f"pruned:{thread.key.channel}", newest)
        homes = [_home(thread.key, each) for each in range(self._latest(thread.key)[1] + 1)]
        # Earlier records are overwritten first, as a crash halfway would uncover an unfinished one.
        for earlier in homes[:-1]:
            lease.check()
            self.records.put(earlier, thread)
        for home in reversed(homes):
            lease.check()
            self.records.delete(home)

    def stale_keys(self, now: float, backlog_since: float) -> Iterator[str]:
        """The keys that nothing will ask about again, other than threads and leases.

        Requests from `backlog_since` on may still be waiting, and each counts in its own hour.
        """
        kept_from = {
            "rate": hour(backlog_since - HOUR_SECONDS),
            "failed": day(now - DAY_SECONDS),
            "twin": day(now - DAY_SECONDS),
            "alert": hour(now - HOUR_SECONDS),
            "repeat": day(now - 2 * DAY_SECONDS),
        }
        for kind, date in kept_from.items():
            yield from (key for key in self.records.keys(f"{kind}:") if key < f"{kind}:{date}")
        if used := self.records.keys("used:"):
            kept = set(self.thread_keys())
            yield from (key for key in used if ThreadKey.parse(key.partition(":")[2]) not in kept)

    def forgotten_until(self, channel: str) -> float:
        return self.records.get(f"pruned:{channel}", float) or 0.0

    def _threads_under(self, prefix: str) -> list[ThreadKey]:
        keys = self.records.keys(prefix)
        return sorted({ThreadKey.parse(key.removeprefix(prefix)) for key in keys})

    def _latest(self, key: ThreadKey) -> tuple[Thread, int]:
        """The record, and how often it was moved.

        Its keys are probed, as a listing costs a KV store a call for each thousand keys. Probing
        looks past one gap, which a holder leaves if it freezes while pruning.
        """
        latest, moves, probe = Thread(key), 0, 0
        while probe <= moves + 2:
            found = self.records.get(_home(key, probe), Thread, format1.upgrade_thread)
            if found:
                latest, moves = found, probe
            probe += 1
        return latest, moves

    def _move(self, key: ThreadKey, lease: Lease) -> None:
        thread, moves = self._latest(key)
        lease.check()
        self.records.create(_home(key, moves + 1), thread)


def _home(key: ThreadKey, moves: int) -> str:
    return f"thread:{key}:{moves:04d}" if moves else f"thread:{key}"


def _twin_key(message: Message) -> str:
    is_usable = message.client_id.replace("-", "").isalnum()
    return f"twin:{day(message.at)}:{message.channel}:{message.client_id}" if is_usable else ""


def _name(me: Identity) -> str:
    return f"{me.team}:{me.user}"
