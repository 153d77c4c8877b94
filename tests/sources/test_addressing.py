"""The agent knows when it is addressed: by either id, across a Grid, and in direct messages."""

import jmespath
import pytest

from slack_listener.commands import stop
from slack_listener.runner.trigger import event_trigger


@pytest.fixture
def dm(listener, slack):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    return slack.add_dm(listener.requester)


def test_mention_by_the_bots_own_id_counts_everywhere(listener, slack, model):
    """https://github.com/NousResearch/hermes-agent/issues/85835"""
    mention = f"<@{slack.bot_id}>"
    ts = listener.say(f"{mention} hello")
    listener.tick()
    for text in (f"{mention} !stop", f"{mention} and again"):
        listener.reply(ts, text)
    listener.tick()
    assert listener.answers(ts) == ["The answer.", stop.NOTHING_TO_STOP, "The answer."]
    assert model.prompts[0].last_user.endswith("@openhands hello")


def test_search_finds_a_mention_by_the_bots_own_id(listener, slack):
    elsewhere = slack.add_channel("elsewhere", member=False)
    slack.scopes.add("chat:write.public")
    ts = listener.say(f"<@{slack.bot_id}> hello", channel=elsewhere)
    listener.tick(SLACK_CHANNEL_SCOPE="all-accessible", SLACK_USER_TOKEN=slack.user_token)
    assert listener.answers(ts, elsewhere) == ["The answer."]


def test_runner_is_started_by_either_id_and_by_a_mention_in_a_group(listener, slack, dm):
    class Functions(jmespath.functions.Functions):
        @jmespath.functions.signature({"types": ["string"]}, {"types": ["string"]})
        def _func_icontains(self, text, part):
            return part.lower() in text.lower()

    wanted = event_trigger("slack", listener.assemble().settings)["filter"]
    options = jmespath.Options(custom_functions=Functions())

    def starts(channel, text):
        event = slack.event_payload(channel, listener.say(text, channel=channel))
        return bool(jmespath.search(wanted, event, options))

    group = slack.add_group_dm(listener.requester, slack.add_user("colleague"))
    assert starts(listener.channel, f"<@{slack.bot_id}> hello")
    assert starts(group, f"{listener.mention} hello")
    assert not starts(listener.channel, "hello")
    assert not starts(group, "hello")


@pytest.mark.parametrize("org_wide", [False, True])
def test_people_in_a_sibling_workspace_may_ask_and_outsiders_may_not(listener, slack, org_wide):
    team = slack.add_sibling_workspace()
    slack.org_wide = org_wide
    channel = slack.add_channel("theirs", team=team) if org_wide else listener.channel
    asked = [
        listener.ask(user=slack.add_user(name, **standing), channel=channel)
        for name, standing in {
            "sibling": {"team": team},
            "guest": {"team": team, "guest": True},
            "outsider": {"team": "T0ELSEWHERE"},
        }.items()
    ]
    del listener.env["SLACK_CHANNEL_ID"]
    assert listener.tick(SLACK_CHANNEL_SCOPE="all-public", SLACK_PROGRESS="cards") == []
    assert [listener.answers(ts, channel) for ts in asked] == [["The answer."], [], []]


def test_group_direct_message_needs_a_mention(listener, slack, model, dm):
    group = slack.add_group_dm(listener.requester, slack.add_user("colleague"))
    chatter, asked = listener.say("hello", channel=group), listener.ask(channel=group)
    listener.tick()
    listener.reply(asked, "and again", channel=group)
    listener.tick()
    assert listener.answers(chatter, group) == []
    assert listener.answers(asked, group) == ["The answer."] * 2
    assert "in a group direct message" in model.prompts[0].last_user


def test_app_without_the_scopes_for_groups_still_answers_one_to_one(listener, slack, dm):
    slack.scopes -= {"mpim:read", "mpim:history"}
    slack.add_group_dm(listener.requester, slack.add_user("colleague"))
    ts = listener.say("hello", channel=dm)
    assert listener.tick() == []
    assert listener.answers(ts, dm) == ["The answer."]


def test_assistant_thread_is_a_conversation_of_its_own(listener, slack, model, dm):
    listener.say("another matter", channel=dm)
    listener.tick()
    root = slack.open_assistant_thread(dm)
    for text in ("hello", "!stop"):
        listener.reply(root, text, channel=dm)
        listener.tick()
    assert listener.answers(root, dm) == ["The answer.", stop.NOTHING_TO_STOP]
    assert "<slack_context>" not in model.prompts[1].last_user


def test_new_direct_message_knows_what_was_just_said(listener, slack, model, dm):
    listener.env["SLACK_PROGRESS"] = "text"
    listener.say("last week's matter", channel=dm, age_seconds=7 * 86_400)
    model.script = lambda prompt: "It is db-2."
    listener.say("which host is slow?", channel=dm, files=[slack.add_file("load.csv", b"1")])
    listener.tick()
    listener.say("restart it", channel=dm)
    listener.tick()
    seen = model.prompts[1].last_user
    context = seen.partition("</slack_context>")[0]
    assert 0 < context.index("which host is slow?") < context.index("It is db-2.")
    assert "last week's matter" not in seen
    assert "load.csv" in seen.partition("Attached file: ")[2]
    assert seen.endswith("restart it")
