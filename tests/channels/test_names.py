"""Settings stay with their channel, and one that has gone blocks nothing."""

from slack_listener.simulator import steps
from tests.support.listener import run

DAY = 86_400
STRICT = '[channels.ops]\napproval = "always"\nallowed_users = ["{}"]'


def test_rules_stay_with_a_renamed_channel(listener, slack, model, store):
    """https://github.com/mishk0/slack-bot-api/issues/70"""
    listener.configure(STRICT.format(listener.requester))
    listener.env["SLACK_CHANNEL_ID"] = "#ops"
    listener.tick()
    slack.channels[listener.channel].name = "operations"
    model.script = steps(run("true"), "Done.")
    allowed, other = listener.ask(), listener.ask(user=slack.add_user("colleague"))
    assert listener.tick() == []
    assert listener.record(allowed).approval
    assert listener.answers(other) == []


def test_channel_that_takes_the_name_does_not_take_the_table(listener, slack, model):
    listener.configure('[channels.ops]\ninstructions = "Only for the first."')
    listener.env["SLACK_CHANNEL_SCOPE"] = "all-public"
    listener.tick()
    slack.channels[listener.channel].name = "ops-old"
    second = slack.add_channel("ops")
    listener.ask(channel=second)
    [problem] = listener.tick()
    assert all(each in problem for each in ("[channels.ops]", listener.channel, second))
    assert "Only for the first." not in model.prompts[0].system


def test_table_that_matches_no_channel_is_named(listener):
    listener.configure(
        '[channels.opps]\napproval = "always"\n[channels.C0MISSING1]\napproval = "always"'
    )
    problems = listener.tick()
    assert [each.split()[0] for each in problems] == ["[channels.opps]", "[channels.C0MISSING1]"]


def test_vanished_channel_fails_no_later_tick_and_its_claim_clears(listener, slack, model):
    listener.configure('[channels.ops]\napproval = "always"')
    listener.env["SLACK_CHANNEL_SCOPE"] = "all-public"
    model.script = steps(run("true"), "Done.")
    listener.ask()
    listener.tick()
    del slack.channels[listener.channel]
    assert listener.tick() == []
    slack.clock_offset_seconds = 2 * DAY
    assert all("undelivered" in each for each in listener.tick())
    assert listener.tick() == []
    slack.clock_offset_seconds = 18 * DAY
    assert listener.tick() == []
    assert listener.ledger.open_claims() == {}


def test_requests_made_in_thirty_hours_away_from_a_named_channel_are_answered(listener, slack):
    listener.env["SLACK_CHANNEL_ID"] = "#ops"
    listener.tick()
    slack.set_member(listener.channel, False)
    asked = []
    for hours in (1, 20, 29, 30):
        slack.clock_offset_seconds = hours * 3600
        assert "#ops" in listener.tick()[0]
        asked += [listener.ask()] if hours < 30 else []
    slack.set_member(listener.channel, True)
    assert listener.tick() == []
    too_old, *recent = (listener.answers(ts) for ts in asked)
    assert ("too old" in too_old[0], recent) == (True, [["The answer."]] * 2)
