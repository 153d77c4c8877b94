"""Someone who may not ask is told so privately, once."""

import pytest

from slack_listener.slack import payloads
from slack_listener.sources import refusal
from slack_listener.sources.intake import Intake, may_ask
from slack_listener.threads.request import Reason


@pytest.fixture
def guest(slack):
    return slack.add_user("guest", guest=True)


def test_each_is_told_once_and_why(listener, slack, store, stand_in, guest):
    listener.env["SLACK_ALLOWED_USERS"] = listener.requester
    people = {
        guest: Reason.GUEST,
        slack.add_user("outsider", team="T0ELSEWHERE"): Reason.OUTSIDER,
        slack.add_user("member"): Reason.NOT_ALLOWED,
    }
    for _ in range(2):
        for user in people:
            listener.ask(user=user)
        listener.tick()
    told = [(each.user, each.text) for each in slack.ephemerals]
    assert told == [(user, refusal.WORDS[reason]) for user, reason in people.items()]
    assert listener.calls("chat.postMessage") == stand_in.leads == []


def test_mention_in_a_thread_is_refused_there(listener, slack, guest):
    parent = listener.say("a discussion")
    listener.ask(user=guest, thread_ts=parent)
    listener.tick()
    assert [each.thread_ts for each in slack.ephemerals] == [parent]


def test_only_someone_who_has_just_called_is_told(listener, slack, stand_in, guest):
    followed = listener.ask()
    listener.reply(followed, "interesting", user=guest)
    listener.say("good morning", user=guest)
    listener.ask(user=guest, age_seconds=1800)
    slack.say(listener.channel, None, listener.mention)
    listener.tick(SLACK_TRIGGER="all", SLACK_POLL_LOOKBACK_MINUTES="60")
    listener.ask(user=guest)
    listener.tick(SLACK_REPLY_MODE="none")
    assert listener.calls("chat.postEphemeral") == []


@pytest.mark.parametrize("fault", ["429", "user_not_in_channel", "drop_after"])
def test_fault_holds_up_nobody_and_they_are_still_told_once(
    listener, slack, stand_in, guest, fault
):
    slack.fail("chat.postEphemeral", fault)
    listener.ask(user=guest)
    asked = listener.ask()
    assert listener.tick() == []
    slack.clock_offset_seconds = 5
    listener.ask(user=guest)
    listener.tick()
    assert (len(slack.ephemerals), stand_in.leads) == (1, [asked])


def test_deciding_tells_nobody(listener, slack, guest):
    parts = listener.assemble()
    message = payloads.from_event(slack.event_payload(listener.channel, listener.ask(user=guest)))
    intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
    assert intake.decide(message).reason is Reason.GUEST
    assert slack.ephemerals == listener.store.keys("") == []


def test_person_may_ask_only_while_allowed_active_and_in_the_channel(listener, slack, guest):
    gone, absent = slack.add_user("gone"), slack.add_user("absent")
    slack.users[gone]["deleted"] = True
    private = slack.add_channel("private", private=True)
    slack.channels[private].people = (listener.requester, guest, gone)
    parts = listener.assemble(SLACK_ALLOWED_USERS=f"members,{gone}")
    people = (listener.requester, guest, gone, absent)
    allowed = [
        user
        for user in people
        if may_ask(parts.slack.directory, parts.names.settings_for, private, user)
    ]
    assert allowed == [listener.requester]
