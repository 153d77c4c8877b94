"""The state of a listener that has been busy for ten days."""

import time
import uuid
from itertools import batched

from slack_listener.agent.events import Usage
from slack_listener.agent.interface import Conversation
from slack_listener.clock import Clock
from slack_listener.slack.message import Message
from slack_listener.sources.polling.cursors import ThreadCursor
from slack_listener.state.store import SMALL_BYTES
from slack_listener.threads import following, turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.threads.spending import Spend
from slack_listener.threads.thread import Result, Thread
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS, timestamp

PEOPLE = 50


def past_requests(listener, count):
    """A store with every kind of record that finished turns leave, just after pruning."""
    store, now = listener.store_in_memory(), time.time()
    ledger = Ledger(store, Clock(), 600)
    for n in range(count):
        ts = timestamp(now - 10 * DAY_SECONDS * (1 - n / count))
        channel, user = listener.channels[n % len(listener.channels)], f"UPAST{n % PEOPLE}"
        _finish(ledger, Message(channel, ts, ts, user=user, client_id=str(uuid.uuid4())))
    for key in list(ledger.stale_keys(now, now)):
        store.delete(key)
    for _ in range(3):  # Each upkeep merges only so many pages into one.
        for step in (*ledger.usage.upkeep(now), *ledger.audit.upkeep(0)):
            step()
    return store


def follow(listener, store):
    """Have the listener watch those threads for replies, as it would. It must have run a tick."""
    scan = listener.scan
    for key in Ledger(store, Clock(), 600).thread_keys():
        at = float(key.ts)
        parent = {"type": "message", "ts": key.ts, "user": listener.requester, "text": "a request"}
        listener.slack.channels[key.channel].add(parent)
        cursor = scan.threads[str(key)] = ThreadCursor(at, at, at, at)
        cursor.reached, cursor.followed_until = at, at + 14 * DAY_SECONDS
    scan.save(listener.ledger.records)


def copy_into(kv, store):
    """In batches, as one call a key would take minutes."""
    records = [(key, store.get(key)) for key in store.keys("")]
    small = (each for each in records if len(each[1]) < SMALL_BYTES)
    for first, *others in batched(small, 100, strict=False):
        kv.put(*first, *others)
    for key, value in records:
        if len(value) >= SMALL_BYTES:
            kv.put(key, value)


def _finish(ledger, message):
    at, key = message.at, message.thread
    request = Request(message.ts, Origin.MESSAGE, message, Decision(Reason.MENTION), at)
    ledger.is_first_copy(message)
    if time.time() - at < 3 * HOUR_SECONDS:  # Older counts would be pruned, and are slow to make.
        ledger.rates.note_turn(request)
    begun = turns.begin(following.notice(Thread(key), request, at), [request], at)
    charged = turns.charge(
        turns.replace_conversation(begun, Conversation(str(uuid.uuid4()))), Usage(0.01, 100), at
    )
    ledger.records.put(Spend.of(charged.turn, message.channel, message.user, "a/model").key, None)
    lease = ledger.hold(key)
    LeasedThread(ledger, key, lease).apply(
        lambda _: turns.finish(charged, [request], Result.ANSWERED, (), at)
    )
    lease.release()
