"""Help describes the channel's own set-up, and it and stop need no `!`."""

from slack_listener.commands import stop
from slack_listener.commands.help import OPENING
from slack_listener.threads import wording


def test_help_describes_this_channel_and_no_other(listener, slack, stand_in):
    alerts = slack.add_channel("alerts")
    listener.configure(f"""
        [channels.alerts]
        trigger = "bots"
        allowed_bots = ["B0CLASSIC"]
        allowed_users = ["{listener.requester}"]
        phrases = ["@oncall"]
        trigger_reactions = ["mag"]
        require_trigger = true
        approval = "always"
        approvers = ["{listener.requester}"]
        repository = "https://git.example.com/acme/billing.git"
        mcp_servers.tracker.url = "https://tracker.example.com/secret-path"
        turn_budget_usd = 2.5
    """)
    there, here = listener.ask("help", channel=alerts), listener.ask("Help!")
    listener.tick(SLACK_CHANNEL_IDS=alerts)
    [special], [plain] = listener.answers(there, alerts), listener.answers(here)
    facts = (
        *("`@oncall`", ":mag:", "each alert", "only if it calls me", "Only listed people"),
        *("`billing`", "`tracker`", "before every action", "An approver decides", "$2.5"),
    )
    assert [each for each in facts if each not in special or each in plain] == []
    assert "example.com" not in special
    assert stand_in.leads == slack.pings == []


def test_bare_stop_ends_the_turn(listener, slack, stand_in):
    stand_in.seconds = 600
    ts = listener.ask()
    with listener.listening():
        slack.wait_until(lambda: stand_in.leads)
        listener.reply(ts, "Stop.")
        assert listener.wait_for_answers(ts) == [wording.STOPPED]


def test_bare_word_is_a_command_only_alone_and_where_the_agent_is_meant(listener, slack, stand_in):
    unheard, muted, followed = listener.say("help"), listener.ask(), listener.ask()
    for text in ("!mute", "stop"):
        listener.reply(muted, text)
    listener.tick()
    for text in ("stop", "help"):
        listener.reply(followed, text)
    asked = [
        listener.ask("stop the staging server"),
        listener.ask("help", attachments=[{"text": "a stack trace"}]),
    ]
    listener.tick()
    assert listener.answers(unheard) == []
    assert len(listener.answers(muted)) == 2
    assert listener.answers(followed)[1] == stop.NOTHING_TO_STOP
    assert listener.answers(followed)[2].startswith(OPENING)
    assert sorted(stand_in.leads) == [muted, followed, *asked]


def test_help_names_the_history_tool_wherever_it_is_offered(listener, stand_in):
    listener.configure('[channels.ops]\nhistory_channels = ["#deploys"]')
    ts = listener.ask("help")
    listener.tick()
    [text] = listener.answers(ts)
    assert "this channel's history, and that of some public channels" in text


def test_stop_at_the_top_level_says_how_to_stop_other_threads(listener, stand_in):
    ts = listener.ask("stop")
    listener.tick()
    [text] = listener.answers(ts)
    assert "`!stop all`" in text
