"""The state, and the cost of a tick or a turn, do not grow with the work that is done."""

import time
import uuid

import pytest

from slack_listener.slack import payloads
from slack_listener.slack.message import Message
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.state.kv import KvStore
from slack_listener.threads.ledger import LASTING_PREFIXES, Ledger
from slack_listener.times import timestamp
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.places import Places
from tests.support.kv_proxy import kv_proxy
from tests.support.listener import Listener
from tests.support.past import copy_into, past_requests
from tests.support.stand_in import StandIn

CHANNELS = 50


@pytest.fixture
def listener(slack, model, tmp_path):
    """Without a worker host: no agent runs here."""
    with Listener(slack, model, tmp_path, lambda: None) as made:
        made.channels = [made.channel, *(slack.add_channel(f"c{n}") for n in range(CHANNELS - 1))]
        yield made


def conversations(listener, count, length):
    """Threads of requests from the last hour, spread over the channels."""
    for number in range(count):
        channel, began = listener.channels[number % CHANNELS], time.time() - 3000 + number
        stamps = [timestamp(began + each / 10) for each in range(length)]
        fields = {"text": listener.mention, "user": listener.requester}
        yield [
            Message(channel, ts, stamps[0], client_id=str(uuid.uuid4()), **fields) for ts in stamps
        ]


def test_ten_thousand_requests_leave_one_record_a_channel_and_none_revives(listener, slack):
    store, threads = listener.store_in_memory(), list(conversations(listener, 1000, 10))

    def offer_all(**settings):
        parts = listener.assemble(
            SLACK_REQUESTS_PER_HOUR="10000", SLACK_INCLUDE_THREAD_CONTEXT="off", **settings
        )
        parts.backend, parts.ledger = StandIn(), Ledger(store, parts.clock, 600)
        drivers = parts.drivers(Places(1), parts.clock.steady())
        intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
        assert parts.slack.directory.me  # The first response sets the clock.
        for thread in threads:
            for message in thread:
                intake.offer(message, is_unanswered=True)
            drivers.drive(thread[0].thread, Inbox())
        return parts

    def prune(parts):
        while not parts.upkeep.prune(ScanState()):
            pass

    def passing_keys():
        return [key for key in store.keys("") if not key.startswith(LASTING_PREFIXES)]

    parts = offer_all(SLACK_REPLY_MODE="none")
    ledger = parts.ledger
    assert sum(len(ledger.thread(key).outcomes) for key in ledger.thread_keys()) == 10_000
    prune(parts)
    assert len(ledger.thread_keys()) == 1000
    approved = threads[0][0].thread
    assert ledger.use_approval(approved, "action")
    prune(parts)
    assert not ledger.use_approval(approved, "action")

    later_seconds = parts.settings.retention_seconds + 86_400
    slack.clock_offset_seconds = later_seconds
    parts.clock._start += later_seconds
    prune(parts)
    marks = sorted(f"pruned:{channel}" for channel in listener.channels)
    assert passing_keys() == marks
    assert sum(len(store.get(key)) for key in marks) < 3000
    assert list((listener.state_dir / "threads").iterdir()) == []

    parts = offer_all(SLACK_REPLY_MODE="thread")
    assert [key for key in ledger.thread_keys() if ledger.thread(key).outcomes] == []
    assert ledger.open_claims() == {}
    assert listener.calls("chat.postMessage") == []
    prune(parts)
    assert passing_keys() == marks
    assert sum(each.kind == "ended" for each in ledger.audit.read()) == 10_000

    later_seconds = 500 * 86_400
    slack.clock_offset_seconds += later_seconds
    parts.clock._start += later_seconds
    prune(parts)
    assert store.keys("") == marks


def test_idle_tick_makes_a_handful_of_kv_calls_whatever_is_stored(listener, runner):
    url, token = runner.new_kv()
    calls = []

    def note(phase, *call):
        if phase == "before":
            calls.append(call)

    def idle_calls(channels):
        for _ in range(2):  # The first learns of the channels, and prunes.
            calls.clear()
            assert listener.tick(SLACK_CHANNEL_IDS=",".join(channels), **through_proxy) == []
        return len(calls)

    with kv_proxy(url, token, note) as through_proxy:
        when_empty = idle_calls([listener.channel])
        copy_into(KvStore(url, token), past_requests(listener, 2000))
        assert idle_calls(listener.channels) == when_empty <= 6, calls


def test_turn_makes_no_more_kv_calls_for_all_that_went_before(listener, runner):
    url, token = runner.new_kv()

    def calls_of_a_turn():
        calls = []
        with kv_proxy(url, token, lambda *call: calls.append(call)) as through_proxy:
            parts = listener.assemble(**through_proxy)
            parts.backend = StandIn()
            drivers = parts.drivers(Places(1), parts.clock.steady())
            ts = listener.ask()
            message = payloads.parse(listener.channel, listener.slack.message(listener.channel, ts))
            Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for).offer(message)
            drivers.drive(message.thread, Inbox())
        assert len(listener.answers(ts)) == 1
        return len(calls)

    def fewest_calls():
        """A turn that happens to wait saves once more."""
        return min(calls_of_a_turn() for _ in range(3))

    when_empty = fewest_calls()
    copy_into(KvStore(url, token), past_requests(listener, 5000))
    assert fewest_calls() == when_empty
