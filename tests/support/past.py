"""The state of a listener that has been busy for ten days."""

import time
import uuid
from pathlib import Path

from slack_listener.agent.events import Usage
from slack_listener.agent.interface import Conversation
from slack_listener.clock import Clock
from slack_listener.slack.message import Message
from slack_listener.sources.polling.cursors import ThreadCursor
from slack_listener.sources.route import Decision, Reason
from slack_listener.state.sqlite import SqliteStore
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.thread import Outcome, Result, Thread, Turn
from slack_listener.times import DAY_SECONDS, timestamp

PEOPLE = 50


def past_requests(listener, count):
    """A store with every kind of record that finished turns leave, just after pruning."""
    store, now = SqliteStore(Path(":memory:")), time.time()
    ledger = Ledger(store, Clock(), 600)
    for n in range(count):
        ts = timestamp(now - 10 * DAY_SECONDS * (1 - n / count))
        channel, user = listener.channels[n % len(listener.channels)], f"UPAST{n % PEOPLE}"
        _finish(ledger, Message(channel, ts, ts, user=user, client_id=str(uuid.uuid4())))
    for key in list(ledger.stale_keys(now, now)):
        store.delete(key)
    return store


def follow(listener, store):
    """Have the listener watch those threads for replies, as it would. It must have run a tick."""
    progress = listener.ledger.progress()
    for key in Ledger(store, Clock(), 600).thread_keys():
        at = float(key.ts)
        parent = {"type": "message", "ts": key.ts, "user": listener.requester, "text": "a request"}
        listener.slack.channels[key.channel].add(parent)
        cursor = progress.threads[str(key)] = ThreadCursor(at, at, at, at)
        cursor.reached, cursor.followed_until = at, at + 14 * DAY_SECONDS
    listener.ledger.save_progress(progress)


def copy_into(kv, store):
    """In batches, as one call a key would take minutes."""
    keys = store.keys("")
    for start in range(0, len(keys), 100):
        batch = keys[start : start + 100]
        kv._write([{"op": "set", "key": key, "value": store.get(key).decode()} for key in batch])


def _finish(ledger, message):
    at, turn = message.at, Turn([message.ts], message.at)
    ledger.is_first_copy(message)
    ledger.rates.count(message)
    ledger.spending.record(message.channel, turn, Usage(0.01, 100), at)
    decision = Decision(Reason.MENTION)
    outcome = Outcome(message.ts, message.user, decision, Result.ANSWERED, at, at, None, turn, at)
    conversation = Conversation(str(uuid.uuid4()))
    thread = Thread(message.thread, at, at, conversation=conversation, outcomes=[outcome])
    lease = ledger.hold(message.thread)
    ledger.save(thread, lease)
    lease.release()
