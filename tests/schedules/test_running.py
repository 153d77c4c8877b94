"""Each occurrence runs once, as its creator, for as long as it may."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from slack_listener.errors import Unavailable
from slack_listener.schedules import changes
from slack_listener.schedules.schedule import FAILURES_IN_A_ROW, Ending
from slack_listener.simulator import Reply, steps
from slack_listener.state.records import Records
from slack_listener.times import DAY_SECONDS
from tests.support.listener import run

HOURLY = "0 * * * *"


def snapshot(store):
    records = {key: store.get(key) for key in store.keys("")}

    def restore():
        for key in store.keys(""):
            store.delete(key)
        for key, value in records.items():
            store.put(key, value)

    return restore


def test_one_off_continues_its_thread_once_and_not_early(listener, store, model, timetable):
    ts = timetable.set(in_minutes=20)
    timetable.wait_until_due(late_seconds=-120)
    listener.tick()
    assert timetable.posts() == []
    timetable.run_next()
    listener.tick()
    [opening] = timetable.posts()
    assert (opening["thread_ts"], listener.answers(ts)[-2:]) == (ts, ["Set.", "Checked."])
    assert "later, please" in model.prompts[-1].text
    assert "look at the deploy" in model.prompts[-1].last_user
    assert (timetable.stored(), listener.ledger.open_claims()) == ([], {})


def test_recurring_run_opens_a_thread_that_people_can_continue(listener, store, model, timetable):
    timetable.set(cron=HOURLY)
    listener.say("the cache was flushed at noon")
    timetable.run_next()
    assert "the cache was flushed at noon" in model.prompts[-1].text
    timetable.run_next()
    assert timetable.runs() == [["Checked."], ["Checked."]]
    model.script = lambda prompt: "Because."
    listener.reply(timetable.posts()[0]["ts"], "why?")
    listener.tick()
    assert timetable.runs()[0] == ["Checked.", "Because."]


@pytest.mark.parametrize("when", [{"cron": HOURLY}, {"in_minutes": 5}])
def test_runs_missed_in_three_days_collapse_into_one(listener, slack, model, timetable, when):
    timetable.set(**when)
    calls = len(model.prompts)
    timetable.wait_until_due(late_seconds=3 * DAY_SECONDS + 1)
    listener.tick()
    listener.tick()
    assert (len(timetable.posts()), len(model.prompts) - calls) == (1, 1)


def test_overlapping_ticks_run_it_once(listener, store, timetable):
    timetable.set(cron=HOURLY)
    timetable.wait_until_due()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(listener.run, [listener.assemble() for _ in range(3)]))
    assert timetable.runs() == [["Checked."]]


@pytest.mark.parametrize("when", [{"cron": HOURLY}, {"in_minutes": 5}])
@pytest.mark.parametrize("answer", ["Checked.", "NO_REPLY"])
def test_restored_state_does_not_run_it_again(listener, model, timetable, when, answer):
    timetable.set(answer, **when)
    restore = snapshot(listener.store)
    timetable.run_next()
    calls = len(model.prompts)
    restore()
    listener.slack.clock_offset_seconds += 10
    listener.tick()
    assert (len(timetable.posts()), len(model.prompts)) == (1, calls)
    assert listener.ledger.open_claims() == {}


def test_opening_whose_response_was_lost_is_found_and_not_repeated(listener, slack, timetable):
    timetable.set(cron=HOURLY)
    slack.fail("chat.postMessage", "drop_after")
    timetable.run_next()
    assert timetable.runs() == [[]]
    listener.tick()
    assert timetable.runs() == [["Checked."]]


def test_listening_tick_runs_it_when_its_time_comes(listener, slack, timetable):
    ts = timetable.set(in_minutes=1)
    timetable.wait_until_due(late_seconds=-2)
    with listener.listening():
        assert listener.wait_for_answers(ts, 3)[-1] == "Checked."


def test_check_with_nothing_to_report_leaves_a_reaction(listener, slack, timetable):
    timetable.set(steps(run("true"), "NO_REPLY"), cron=HOURLY)
    timetable.run_next()
    assert timetable.runs() == [[]]
    assert slack.reactions(listener.channel, timetable.posts()[0]["ts"]) == {"white_check_mark"}


def test_risky_action_waits_for_the_creator_and_holds_back_the_next_run(listener, slack, timetable):
    timetable.set(steps(run("echo ran", "HIGH"), "Done."), cron=HOURLY)
    timetable.run_next()
    timetable.run_next()
    [[question]] = timetable.runs()
    assert f"<@{listener.requester}>: reply" in question
    listener.reply(timetable.posts()[0]["ts"], "!approve")
    listener.tick()
    slack.clock_offset_seconds += 301
    listener.tick()
    assert [len(each) for each in timetable.runs()] == [2, 1]


def test_run_is_held_to_the_channels_budget(listener, model, timetable):
    timetable.set(cron=HOURLY)
    calls = len(model.prompts)
    listener.env |= {"AGENT_DAILY_BUDGET_TOKENS": "0", "AGENT_DAILY_BUDGET_USD": "0"}
    timetable.run_next()
    assert (len(model.prompts), len(timetable.runs()[0])) == (calls, 1)


@pytest.mark.parametrize("change", [{"is_restricted": True}, {"deleted": True}])
def test_it_ends_with_a_notice_when_its_creator_may_no_longer_ask(
    listener, slack, timetable, change
):
    timetable.set(cron=HOURLY)
    slack.users[listener.requester] |= change
    timetable.run_next()
    [notice] = timetable.posts()
    assert "has ended, because requester may no longer ask" in notice["text"]
    assert (timetable.runs(), timetable.stored()) == ([[]], [])


def test_it_ends_with_a_notice_after_failures_in_a_row(listener, slack, timetable):
    failures = [Reply("overloaded", status=500)] * (FAILURES_IN_A_ROW - 1)
    replies = iter([failures[0], "Checked.", *failures, failures[0]])
    timetable.set(lambda prompt: next(replies), cron=HOURLY)
    for _ in range(FAILURES_IN_A_ROW + 2):
        timetable.run_next()
    slack.clock_offset_seconds += 301
    listener.tick()
    *runs, notice = timetable.posts()
    assert len(runs) == FAILURES_IN_A_ROW + 2
    assert f"its last {FAILURES_IN_A_ROW} runs failed" in notice["text"]
    assert timetable.stored() == []


def test_one_off_ends_unseen_if_its_thread_was_deleted(listener, slack, timetable):
    ts = timetable.set(in_minutes=5)
    for message in slack.thread(listener.channel, ts)[::-1]:
        slack.delete(listener.channel, message["ts"])
    timetable.run_next()
    assert (slack.history(listener.channel), timetable.stored()) == ([], [])


def test_it_waits_while_its_channel_is_not_read_and_ends_in_time(listener, slack, timetable):
    timetable.set(cron=HOURLY)
    listener.env["SLACK_CHANNEL_ID"] = slack.add_channel("other")
    timetable.run_next()
    assert (timetable.posts(), len(timetable.stored())) == ([], 1)
    slack.clock_offset_seconds += 16 * DAY_SECONDS
    listener.tick()
    assert (timetable.posts(), timetable.stored()) == ([], [])


def test_channel_that_refuses_the_post_costs_one_run(listener, slack, timetable):
    timetable.set(cron=HOURLY)
    slack.fail("chat.postMessage", "restricted_action")
    timetable.run_next()
    assert (timetable.posts(), timetable.stored()[0][1].failures) == ([], 1)
    timetable.run_next()
    assert timetable.runs() == [["Checked."]]


def test_cancel_while_a_run_is_being_prepared_stops_that_run(listener, slack, timetable):
    timetable.set(cron=HOURLY)
    [(schedule, _)] = timetable.stored()

    def cancel(args):
        changes.end(listener.ledger, schedule, Ending.CANCELLED)
        return False

    slack.fail("users.info", "503", when=cancel)
    timetable.run_next()
    assert (timetable.posts(), listener.ledger.records.keys("next:")) == ([], [])


def test_creator_is_checked_again_after_an_outage_held_up_the_post(listener, slack, timetable):
    timetable.set(cron=HOURLY)
    slack.fail("chat.postMessage", "503")
    timetable.run_next()
    assert timetable.stored()[0][1].opening
    slack.users[listener.requester]["deleted"] = True
    slack.clock_offset_seconds += 600
    listener.tick()
    [notice] = timetable.posts()
    assert "may no longer ask" in notice["text"]


def test_one_that_cannot_be_prepared_holds_up_no_other(listener, slack, timetable):
    other = slack.add_user("other")
    timetable.set(cron=HOURLY, user=other)
    timetable.set(cron=HOURLY)
    slack.fail("users.info", "access_denied", when=lambda args: args["user"] == other)
    timetable.run_next()
    assert "set by requester" in timetable.posts()[0]["text"]
    assert len(timetable.stored()) == 2


def test_it_waits_once_direct_messages_are_off_even_under_search(listener, slack, timetable):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    dm = slack.add_dm(listener.requester)
    timetable.set(in_minutes=5, channel=dm)
    slack.clock_offset_seconds += 400
    listener.tick(SLACK_DIRECT_MESSAGES="false", SLACK_CHANNEL_SCOPE="all-accessible",
                  SLACK_USER_TOKEN=slack.user_token)  # fmt: skip
    assert (timetable.posts(dm), len(timetable.stored(dm))) == ([], 1)


@pytest.mark.parametrize("when", [{"cron": HOURLY}, {"in_minutes": 5}])
@pytest.mark.parametrize("writes", range(4))
def test_it_runs_once_wherever_the_store_fails(listener, monkeypatch, timetable, when, writes):
    """The writes are the try, the first post, the claim, and the move or ending."""
    timetable.set(**when)
    calls, made = len(listener.model.prompts), []

    def failing(write):
        def write_or_fail(records, key, *rest, **named):
            if key.startswith(("next:", "opened:", "claim:", "schedule:")):
                made.append(key)
                if len(made) > writes:
                    raise Unavailable("the store is down")
            return write(records, key, *rest, **named)

        return write_or_fail

    with monkeypatch.context() as patch:
        patch.setattr(Records, "put", failing(Records.put))
        patch.setattr(Records, "create", failing(Records.create))
        timetable.run_next()
    assert len(made) > writes
    listener.slack.clock_offset_seconds += 60
    listener.tick()
    assert (len(timetable.posts()), len(listener.model.prompts) - calls) == (1, 1)
    assert listener.ledger.open_claims() == {}
