from zoneinfo import ZoneInfo

import pytest

from slack_listener.errors import Unavailable
from slack_listener.slack import search
from slack_listener.slack.message import Message, Standing
from slack_listener.thread_key import ThreadKey
from slack_listener.tools.history.access import may_offer_tool


@pytest.mark.parametrize("org_wide", [False, True])
def test_people_in_a_sibling_workspace_are_members(slack, workspace, channel, org_wide):
    sibling, slack.org_wide = slack.add_sibling_workspace(), org_wide
    expected = {
        slack.add_user("here"): Standing.MEMBER,
        slack.add_user("sibling", team=sibling): Standing.MEMBER,
        slack.add_user("guest", team=sibling, guest=True): Standing.GUEST,
        slack.add_user("customer", team="T0OTHER"): Standing.OUTSIDER,
        (rival := slack.add_user("other grid", team="T0RIVAL")): Standing.OUTSIDER,
    }
    slack.users[rival]["enterprise_user"] = {"enterprise_id": "E0RIVAL", "teams": ["T0RIVAL"]}
    for user in expected:
        slack.say(channel, user, "hello")
    messages = workspace.reader.history_page(channel, 0).messages
    assert {each.user: workspace.directory.standing(each) for each in messages} == expected


def test_an_organisations_token_lists_and_searches_every_workspace(slack, workspace, person):
    sibling, slack.org_wide, slack.max_page_size = slack.add_sibling_workspace(), True, 1
    channels = [
        slack.add_channel("ops"),
        slack.add_dm(person),
        slack.add_channel("b", team=sibling),
    ]
    assert [each.id for each in workspace.directory.joined("public_channel,im")] == channels
    for channel in channels[::2]:
        slack.say(channel, person, "triage this")
    found = search.matches(workspace.client, "triage", slack.now() - 600)
    assert [each.channel for each in found] == channels[::2]
    assert not may_offer_tool(workspace.directory.me)


def test_direct_messages_of_every_kind_are_known(slack, workspace, person, channel):
    dm, group = slack.add_dm(person), slack.add_group_dm(person, slack.add_user("colleague"))
    joined = workspace.directory.joined("public_channel,im,mpim")
    assert {each.id: (each.is_personal, each.is_group_dm) for each in joined} == {
        channel: (False, False),
        dm: (True, False),
        group: (True, True),
    }
    root = slack.open_assistant_thread(dm)
    slack.say(dm, person, "hello", thread_ts=root)
    opening, said = workspace.reader.thread(ThreadKey(dm, root))
    assert opening.opens_assistant_thread and opening.housekeeping
    assert said.is_reply and not said.housekeeping


def test_both_of_the_bots_ids_have_its_name(slack, workspace):
    message = Message("C1", "1.0", "1.0", f"<@{slack.bot_id}>")
    assert workspace.names_in([message])[slack.bot_id] == "openhands"


def test_look_ups_at_the_same_time_share_one_call(slack, workspace, channel):
    with slack.lock:  # The simulator cannot answer yet.
        workspace.directory.expect_channel(channel)
        workspace.directory.expect_channel(channel)
    assert workspace.directory.channel(channel).name == "ops"
    assert [each.method for each in slack.calls].count("conversations.info") == 1


def test_a_failed_look_up_is_not_remembered(slack, workspace, channel):
    slack.fail("conversations.info", "503", times=None)
    with pytest.raises(Unavailable):
        workspace.directory.channel(channel)
    slack.heal()
    assert workspace.directory.channel(channel).name == "ops"


def test_someone_who_has_left_is_an_outsider(slack, workspace, person):
    left = slack.add_user("left")
    slack.users[left]["deleted"] = True
    found = [workspace.directory.standing_of(each) for each in (person, left, "U0UNKNOWN")]
    assert found == [Standing.MEMBER, Standing.OUTSIDER, Standing.OUTSIDER]


@pytest.mark.parametrize("name", ["Europe/Paris", "", "Europe", "Nowhere/Land", "../zone"])
def test_time_zone_is_a_real_one_or_none(slack, workspace, person, name):
    slack.users[person]["tz"] = name
    expected = ZoneInfo(name) if name == "Europe/Paris" else None
    assert workspace.directory.time_zone(person) == expected


def test_passing_fault_is_not_taken_for_a_missing_time_zone(slack, workspace, person):
    slack.fail("users.info", "internal_error", times=None)
    with pytest.raises(Unavailable):
        workspace.directory.time_zone(person)
