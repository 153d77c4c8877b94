import itertools

import pytest

from slack_listener.slack.message import Channel, Identity, Message
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.tools.history import access

ME = Identity("U0BOT", "B0BOT", "T1")

# For each condition: its cases, and whether each one meets it.
ORIGINS = {
    "person": True,
    "bot": False,
    "through an app": False,
    "retry": False,
    "joined by another": False,
}
PLACES = {"own dm": True, "another's dm": False, "group dm": False, "channel": False}
LISTED = {("U1",): True, ("U2",): False, (): False}
TARGETS = {
    Channel("C2", "eng", "T1", is_member=True): True,
    Channel("C2", "eng", "T1", is_member=True, is_private=True): True,
    Channel("C2", "eng", "T2", is_member=True): False,
    Channel("C2", "eng", "", is_member=True): False,
    Channel("C2", "eng", "T1"): False,
    Channel("C2", "eng", "T1", is_member=True, is_group_dm=True): False,
    Channel("D2", "eng", "T1", is_member=True, dm_user="U2"): False,
}
ALLOWED = {(): True, ("C2", "D2"): True, ("#eng",): True, ("C3",): False, ("#other",): False}


def request(channel, user="U1", bot_id="", from_bot=False, retry=0):
    message = Message(channel, "1.0", "1.0", user=user, bot_id=bot_id)
    origin = Origin.RETRY if retry else Origin.MESSAGE
    return Request(message.ts, origin, message, Decision(Reason.MENTION, from_bot=from_bot), 0)


def may_read(origin, place, listed, target, allowed, is_in=True):
    here = {
        "own dm": Channel("D1", dm_user="U1"),
        "another's dm": Channel("D1", dm_user="U2"),
        "group dm": Channel("C1", is_group_dm=True),
        "channel": Channel("C1"),
    }[place]
    requests = {
        "person": [request(here.id)],
        "bot": [request(here.id, from_bot=True)],
        "through an app": [request(here.id, bot_id="B1")],
        "retry": [request(here.id, retry=1)],
        "joined by another": [request(here.id), request(here.id, user="U2")],
    }[origin]
    grant = access.authority(requests, listed, allowed)
    assert access.refusal_by_settings(grant, here.id) == ""
    return not (
        access.refusal_by_settings(grant, target.id)
        or access.refusal_by_facts(grant, ME, here, target, lambda *_: is_in)
    )


def test_another_channel_is_readable_only_when_every_condition_holds():
    tables = (ORIGINS, PLACES, LISTED, TARGETS, ALLOWED)
    for row in itertools.product(*tables):
        expected = all(table[case] for table, case in zip(tables, row, strict=True))
        assert may_read(*row) == expected, row
        assert may_read(*row, is_in=False) == (expected and not row[3].is_private), row


@pytest.mark.parametrize(
    ("me", "offered"),
    [
        (ME, True),
        (Identity("U1", "", "T1"), False),
        (Identity("U1", "B1", ""), False),
        (Identity("U1", "B1", "E1", org_wide=True), False),
    ],
)
def test_tool_needs_a_bot_token_for_one_workspace(me, offered):
    assert access.may_offer_tool(me) == offered
