"""What a plain turn costs in calls, from its event to the release of its thread."""

import pytest

from slack_listener import background
from slack_listener.slack import payloads
from slack_listener.sources.intake import Intake
from slack_listener.threads.ledger import Ledger
from slack_listener.turn import session
from slack_listener.turn.inbox import Inbox
from slack_listener.turn.places import Places
from tests.support.stand_in import StandIn
from tests.support.ticks import WatchedStore


@pytest.fixture
def calls(listener, slack, monkeypatch):
    """The store's calls and Slack's, for a request that is offered twice at once, then again."""
    monkeypatch.setattr(session, "UNSAVED_SECONDS", 600)
    parts, stored = listener.assemble(), []

    def note(phase, *call):
        if phase == "before":
            stored.append(call)

    parts.backend, parts.ledger = (
        StandIn(),
        Ledger(WatchedStore(parts.store, note), parts.clock, 600),
    )
    assert parts.slack.directory.me
    drivers, inbox = parts.drivers(Places(1), parts.clock.steady() - 60), Inbox()
    intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
    intake.on_request = lambda _, claim: inbox.known.extend(filter(None, [claim]))
    ts, before = listener.ask(), len(slack.calls)
    message = payloads.from_event(slack.event_payload(listener.channel, ts))
    background.map_all("events", intake.offer, [message, message])
    drivers.drive(message.thread, inbox)
    intake.offer(message)
    assert len(listener.answers(ts)) == 1
    return stored, [each.method for each in slack.calls[before:]]


def test_plain_turn_makes_at_most_twenty_store_calls(calls):
    stored, _ = calls
    assert len(stored) <= 20, stored


def test_plain_turn_asks_slack_only_who_and_where(calls):
    _, methods = calls
    assert sorted(methods) == ["chat.postMessage", "conversations.info", "users.info"]
