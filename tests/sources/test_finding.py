"""Which messages become requests. Addresses are those of field reports from similar bots."""

import time

import pytest

from slack_listener.threads.thread import Result

HOUR = 3600


@pytest.fixture
def scan(listener):
    """Run a tick that may neither spend nor post, and return the ts of every request so far."""

    def run(**settings):
        quiet = {"AGENT_DAILY_BUDGET_USD": "0", "SLACK_REPLY_MODE": "none"}
        run.problems = listener.tick(**quiet | settings)
        ledger = listener.ledger
        threads = [ledger.thread(key) for key in ledger.thread_keys()]
        return sorted(each.request for thread in threads for each in thread.outcomes)

    return run


def test_mention_and_phrase_trigger_and_chatter_does_not(listener, scan):
    asked = [listener.ask(), listener.say("please @Triage this")]
    listener.say("the @triage-bot is down")
    assert scan(SLACK_TRIGGER_PHRASES="@triage") == asked


def test_first_scan_goes_back_only_the_lookback(listener, scan):
    listener.ask(age_seconds=20 * 60)
    recent = listener.ask(age_seconds=10 * 60)
    assert scan() == [recent]


def test_trigger_under_yesterdays_message_is_found(listener, scan):
    """https://github.com/OpenHands/extensions/pull/289"""
    parent = listener.say("an ordinary message", age_seconds=30 * HOUR)
    assert scan() == []
    reply = listener.ask(thread_ts=parent)
    assert scan() == [reply]
    assert listener.record(parent).outcomes


def test_bounds_always_have_six_decimals(listener, scan):
    """https://github.com/OpenHands/extensions/pull/295"""
    listener.ask(thread_ts=listener.say("parent"))
    assert len(scan()) == 1
    reads = listener.calls("conversations.history") + listener.calls("conversations.replies")
    assert {len(call.args["oldest"].partition(".")[2]) for call in reads} == {6}


@pytest.mark.parametrize("newest_first", [False, True])
def test_every_page_is_read_after_an_outage(listener, slack, scan, newest_first):
    """https://github.com/gabrielkoerich/orch/issues/2914"""
    parent = listener.say("parent")
    scan()
    slack.max_page_size, slack.replies_newest_first = 50, newest_first
    asked = [listener.ask() for _ in range(120)] + [
        listener.ask(thread_ts=parent) for _ in range(120)
    ]
    assert scan() == asked


def test_failed_page_leaves_the_cursor_and_holds_up_no_other_channel(listener, slack, scan):
    other = slack.add_channel("other")
    both = {"SLACK_CHANNEL_IDS": other}
    slack.max_page_size = 2
    oldest, *_ = asked = [listener.ask() for _ in range(3)]
    asked.append(listener.ask(channel=other))
    slack.fail(
        "conversations.history",
        "503",
        times=None,
        when=lambda args: float(args["latest"]) < slack.now(),
    )
    assert scan(**both) == asked[1:]
    assert scan.problems == []
    slack.heal()
    slack.clock_offset_seconds = 2 * HOUR
    assert oldest in scan(**both)


def test_channel_that_the_bot_is_not_in_is_reported_and_caught_up_later(listener, slack, scan):
    slack.set_member(listener.channel, False)
    ts = listener.ask()
    assert scan() == []
    assert "/invite" in scan.problems[0]
    slack.set_member(listener.channel, True)
    slack.clock_offset_seconds = HOUR
    assert scan() == [ts]


def test_retry_after_is_honoured(listener, slack, scan):
    ts = listener.ask()
    slack.fail("conversations.history", "429", retry_after_seconds=1)
    assert scan() == [ts]
    refused, retried, *_ = listener.calls("conversations.history")
    assert retried.at >= refused.at + 1


@pytest.mark.parametrize("is_clock_behind", [False, True])
def test_app_capped_at_one_call_a_minute_loses_nothing(listener, slack, scan, is_clock_behind):
    """By a clock that is behind, the read that was made last looks the most overdue."""
    other = slack.add_channel("other")
    parent = listener.say("parent", age_seconds=HOUR)
    asked = [
        listener.ask(channel=channel) for channel in (listener.channel, other) for _ in range(20)
    ]
    asked += [listener.ask(thread_ts=parent) for _ in range(20)]
    slack.capped = True
    listener.local_time = lambda: slack.now() - is_clock_behind * 10 * HOUR
    for _ in range(40):
        if (found := scan(SLACK_CHANNEL_IDS=other)) == asked:
            break
        slack.clock_offset_seconds += 62
    assert found == asked


def test_edit_that_adds_the_trigger_counts_once(listener, slack, scan):
    top = listener.say("typo")
    reply = listener.reply(listener.say("parent"), "typo")
    assert scan() == []
    for ts in (top, reply):
        slack.edit(listener.channel, ts, f"{listener.mention} now")
    assert scan() == [top, reply]
    slack.edit(listener.channel, top, f"{listener.mention} again")
    assert scan() == [top, reply]


def test_message_that_shows_up_late_is_found(listener, scan):
    scan()
    late = listener.ask(age_seconds=120)
    assert scan() == [late]


def test_one_send_stored_twice_is_one_request(listener, scan):
    first = listener.ask(client_msg_id="0b6f-41")
    listener.ask(client_msg_id="0b6f-41")
    assert scan() == [first]


def test_subtypes_are_people_speaking(listener, slack, scan):
    """https://github.com/vikasprogrammer/agentric/pull/775"""
    parent = listener.say("parent")
    asked = [
        listener.ask(files=[slack.add_file("shot.png", b"x")]),
        listener.ask(subtype="me_message"),
        listener.ask(thread_ts=parent, subtype="thread_broadcast"),
        listener.ask(bot_id="B0OTHERAPP", app_id="A0OTHERAPP"),
    ]
    listener.ask("set the topic", subtype="channel_topic")
    assert scan() == asked


def test_link_preview_does_not_trigger(listener, scan):
    listener.say(
        "<https://example.com/triage>", attachments=[{"text": f"triage {listener.mention}"}]
    )
    assert scan(SLACK_TRIGGER_PHRASES="triage") == []


def test_guests_outsiders_and_bots_count_only_when_listed(listener, slack, scan):
    """https://github.com/PostHog/posthog/pull/43263"""
    others = [
        slack.add_user("guest", guest=True),
        slack.add_user("outsider", team="T0ELSEWHERE"),
        slack.add_user("robot", bot=True),
    ]
    for user in others:
        listener.ask(user=user)
    slack.say(listener.channel, None, listener.mention)
    assert scan() == []
    asked = [listener.ask(user=user) for user in others]
    listener.ask()
    assert scan(SLACK_ALLOWED_USERS=",".join(others)) == asked


def test_nobody_is_refused_because_slack_could_not_say_who_they_are(listener, slack, scan):
    ts = listener.ask()
    slack.fail("users.info", "503", times=None)
    assert scan() == []
    slack.heal()
    assert scan() == [ts]


def test_scopes(listener, slack, scan):
    public, private = slack.add_channel("public"), slack.add_channel("private", private=True)
    slack.add_channel("unjoined", member=False)
    in_public, in_private = listener.ask(channel=public), listener.ask(channel=private)
    in_dm = listener.say("no trigger", channel=slack.add_dm(listener.requester))
    assert scan() == []
    assert scan(SLACK_CHANNEL_SCOPE="all-public") == [in_public]
    assert scan(SLACK_CHANNEL_ID="#Private") == [in_public, in_private]
    assert scan(SLACK_DIRECT_MESSAGES="true") == [in_public, in_private, in_dm]
    assert scan.problems == []


def test_channel_taken_out_of_scope_is_left_alone(listener, slack, scan):
    other = slack.add_channel("other")
    scan(SLACK_CHANNEL_IDS=other)
    listener.ask(channel=other)
    assert scan() == []


def test_channel_joined_or_rejoined_during_downtime_is_caught_up(listener, slack, scan):
    listener.env["SLACK_CHANNEL_SCOPE"] = "all-public"
    scan()
    asked = [listener.ask()]
    slack.set_member(listener.channel, False)
    slack.clock_offset_seconds = HOUR
    assert scan() == []
    asked.append(listener.ask(channel=slack.add_channel("joined")))
    slack.set_member(listener.channel, True)
    slack.clock_offset_seconds = 3 * HOUR
    assert scan() == asked


def test_old_thread_is_still_followed_after_its_channel_was_away(listener, slack):
    listener.env["SLACK_CHANNEL_SCOPE"] = "all-public"
    ts = listener.ask()
    listener.tick()
    for hours, is_member in ((100, True), (101, False), (102, False), (103, True)):
        slack.set_member(listener.channel, is_member)
        slack.clock_offset_seconds = hours * HOUR
        listener.tick()
    listener.reply(ts, "and then?")
    slack.clock_offset_seconds += HOUR
    assert listener.tick() == []
    assert len(listener.answers(ts)) == 2


def test_unknown_channel_name_is_reported(scan):
    scan(SLACK_CHANNEL_IDS="#nowhere")
    assert "#nowhere" in scan.problems[0]


def test_direct_conversation_begun_during_downtime_is_found(listener, slack, scan):
    scan(SLACK_DIRECT_MESSAGES="true")
    ts = listener.say("anyone?", channel=slack.add_dm(listener.requester))
    slack.clock_offset_seconds = 5 * HOUR
    assert scan(SLACK_DIRECT_MESSAGES="true") == [ts]


def test_search_finds_a_lagging_trigger_in_an_old_thread(listener, slack, scan):
    """https://github.com/OpenHands/extensions/issues/542"""
    search = {
        "SLACK_CHANNEL_SCOPE": "all-accessible",
        "SLACK_USER_TOKEN": slack.user_token,
        "SLACK_TRIGGER_PHRASES": "@agent",
    }
    slack.search_lag_seconds = 90
    parent = listener.say("long ago", age_seconds=200 * HOUR)
    owner = slack.user_token_owner
    asked = [listener.reply(parent, "@agent fix it", user=owner) for _ in range(2)]
    listener.say("@agent here", channel=slack.add_channel("unjoined", member=False))
    assert scan(**search) == []
    slack.clock_offset_seconds = 100
    assert scan(**search) == asked
    assert len(listener.record(parent).outcomes) == 2
    assert "cannot_post_there" in listener.log


def test_search_answers_where_the_bot_may_post_without_joining(listener, slack):
    slack.scopes.add("chat:write.public")
    unjoined = slack.add_channel("unjoined", member=False)
    ts = listener.ask(channel=unjoined)
    slack.fail("chat.postMessage", "drop_after")
    listener.tick(SLACK_CHANNEL_SCOPE="all-accessible", SLACK_USER_TOKEN=slack.user_token)
    assert listener.answers(ts, unjoined) == ["The answer."]


def test_search_answers_in_a_channel_that_the_bot_has_left(listener, slack):
    slack.scopes.add("chat:write.public")
    listener.env |= {"SLACK_CHANNEL_SCOPE": "all-accessible", "SLACK_USER_TOKEN": slack.user_token}
    listener.tick()
    slack.set_member(listener.channel, False)
    listener.tick()
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts) == ["The answer."]


def test_night_of_downtime_is_caught_up_and_older_requests_get_a_notice(listener, slack, model):
    listener.tick()
    old = listener.ask("old")
    slack.clock_offset_seconds = 20 * HOUR
    recent = listener.ask("recent")
    slack.clock_offset_seconds = 30 * HOUR
    listener.tick()
    listener.tick()
    assert listener.answers(recent) == ["The answer."]
    [notice] = listener.answers(old)
    assert "too old" in notice
    assert listener.record(old).outcomes[0].result is Result.TOO_OLD
    assert len(model.prompts) == 1


@pytest.mark.parametrize("offset_hours", [-100, 100])
def test_skewed_clock_is_reported_and_loses_nothing(listener, slack, scan, offset_hours):
    slack.clock_offset_seconds, listener.local_time = offset_hours * HOUR, time.time
    scan()
    ts = listener.ask()
    assert scan() == [ts]
    assert listener.record(ts).outcomes[0].result is not Result.TOO_OLD
    assert "clock_skewed" in listener.log
