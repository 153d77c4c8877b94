import time

import pytest

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.simulator import Reply
from tests.support.listener import run


def endless(model, risk="LOW"):
    """Each reply costs $0.25 on the scripted model."""
    return lambda _: Reply(
        calls=[run(f"echo {len(model.prompts)}", risk)], prompt_tokens=100_000, completion_tokens=0
    )


def test_cost_is_recorded_for_each_turn(listener, slack, model, store):
    slack.clock_offset_seconds = 86_400 + 3600 - time.time() % 86_400  # Far from midnight.
    model.script = lambda _: Reply("ok", prompt_tokens=100_000, completion_tokens=0)
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "again")
    listener.tick()
    costs = [each.turn.usage.usd for each in listener.record(ts).outcomes]
    assert costs == pytest.approx([0.25, 0.25])
    today = listener.ledger.spending.by_channel(slack.now())
    assert today[listener.channel].usd == pytest.approx(0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"AGENT_TURN_BUDGET_USD": "0.6"},
        {"LLM_MODEL": "openai/unpriced", "AGENT_TURN_BUDGET_TOKENS": "250000"},
    ],
)
def test_turn_stops_at_its_cap(listener, model, settings):
    model.script = endless(model)
    ts = listener.ask()
    listener.tick(**settings)
    assert listener.answers(ts) == [failures.NOTICES[Cause.TURN_BUDGET]]
    assert 3 <= len(model.prompts) <= 5


def test_agent_that_keeps_asking_where_nobody_can_answer_stops_at_the_cap(listener, model):
    model.script = endless(model, "HIGH")
    ts = listener.ask()
    listener.tick(AGENT_TURN_BUDGET_USD="0.6", SLACK_REPLY_MODE="none")
    assert listener.record(ts).outcomes[0].cause is Cause.TURN_BUDGET


def test_daily_cap_is_per_channel_and_day(listener, slack, model):
    slack.clock_offset_seconds = 86_400 + 3600 - time.time() % 86_400  # Far from midnight.
    other = slack.add_channel("other")
    listener.env |= {"AGENT_DAILY_BUDGET_USD": "0.4", "SLACK_CHANNEL_IDS": other}
    model.script = endless(model)
    spender = listener.ask()
    listener.tick()
    model.script = lambda _: "ok"
    refused, elsewhere = listener.ask(), listener.ask(channel=other)
    listener.tick()
    slack.clock_offset_seconds += 86_400
    tomorrow = listener.ask()
    listener.tick()
    capped = [failures.NOTICES[Cause.DAILY_BUDGET]]
    assert (listener.answers(spender), listener.answers(refused)) == (capped, capped)
    assert (listener.answers(elsewhere, other), listener.answers(tomorrow)) == (["ok"], ["ok"])


def test_turn_that_passes_midnight_counts_towards_each_day(listener, slack, model):
    slack.clock_offset_seconds = 86_400 - 3600 - time.time() % 86_400
    model.script = endless(model, "HIGH")
    ts = listener.ask()
    listener.tick()
    slack.clock_offset_seconds += 2 * 3600
    for _ in range(2):
        listener.reply(ts, "!approve")
        listener.tick(AGENT_DAILY_BUDGET_USD="0.4")
    assert listener.answers(ts)[-1] == failures.NOTICES[Cause.DAILY_BUDGET]
    today = listener.ledger.spending.in_channel(slack.now(), listener.channel)
    whole_turn = listener.record(ts).outcomes[-1].turn.usage
    assert (today.usd, whole_turn.usd) == pytest.approx((0.5, 0.75))


def test_flood_from_one_person_is_refused_and_others_are_not(listener, slack, model):
    flood = [listener.ask() for _ in range(4)]
    other = listener.ask(user=slack.add_user("colleague"))
    listener.tick(SLACK_REQUESTS_PER_HOUR="2")
    refusal = failures.NOTICES[Cause.RATE_LIMIT]
    assert [listener.answers(ts) for ts in flood[:2]] == [["The answer."]] * 2
    refused = [(listener.answers(ts), slack.reactions(listener.channel, ts)) for ts in flood[2:]]
    assert sorted(refused) == [([], {"warning"}), ([refusal], set())]
    assert listener.answers(other) == ["The answer."]


def test_without_the_scope_to_mark_them_each_refused_request_is_told(listener, slack):
    slack.scopes.discard("reactions:write")
    flood = [listener.ask() for _ in range(3)]
    listener.tick(SLACK_REQUESTS_PER_HOUR="1")
    refusal = [failures.NOTICES[Cause.RATE_LIMIT]]
    assert [listener.answers(ts) for ts in flood] == [["The answer."], refusal, refusal]


def test_hourly_limit_holds_for_a_backlog_that_outlasts_pruning(listener, slack):
    listener.env["SLACK_REQUESTS_PER_HOUR"] = "1"
    parent = listener.say("parent")
    listener.tick()
    first = listener.ask()
    listener.ask(thread_ts=parent)
    slack.clock_offset_seconds = 3 * 3600
    slack.fail("conversations.replies", "503", times=None)
    listener.tick()
    slack.heal()
    listener.tick()
    assert listener.answers(first) == ["The answer."]
    assert listener.answers(parent) == [failures.NOTICES[Cause.RATE_LIMIT]]


def test_refused_requests_do_not_count_towards_the_hourly_limit(listener, slack):
    asked = []
    for minutes in (0, 40, 70):
        slack.clock_offset_seconds = 60 * minutes
        asked.append(listener.ask())
        listener.tick(SLACK_REQUESTS_PER_HOUR="1")
    assert [listener.answers(ts) == ["The answer."] for ts in asked] == [True, False, True]
