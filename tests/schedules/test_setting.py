"""Setting, listing and cancelling, by the tool and by commands."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from slack_listener.audit.entry import Kind
from slack_listener.schedules import wording
from slack_listener.schedules.schedule import MOST_FOR_PERSON, MOST_IN_CHANNEL, Schedule
from slack_listener.schedules.store import Schedules
from slack_listener.simulator import Call, steps
from slack_listener.tools import schedule as tool


def fill(listener, count, user):
    store = Schedules(listener.ledger.records)
    for n in range(count):
        schedule = Schedule(f"{user}{n}", listener.channel, "look", "UTC", "0 9 * * *", user)
        store.add(schedule, int(listener.slack.now()) + 9000)


def test_listener_itself_confirms_the_time_in_the_askers_zone(listener, slack, timetable):
    slack.users[listener.requester]["tz"] = "Asia/Kolkata"
    ts = timetable.set(cron="0 9 * * 1-5")
    [(_, progress)] = timetable.stored()
    due = datetime.fromtimestamp(progress.next_at, ZoneInfo("Asia/Kolkata"))
    assert (due.hour, due.minute, due.weekday() < 5) == (9, 0, True)
    _, confirmation, answer = listener.answers(ts)
    assert "as requester, at 09:00 on Monday through Friday" in confirmation
    assert f"{due:%a %Y-%m-%d} 09:00 (Asia/Kolkata)" in confirmation
    assert (confirmation.endswith("look at the deploy"), answer) == (True, "Set.")


@pytest.mark.parametrize("level", ["risky", "never"])
def test_recurring_schedule_is_not_set_until_it_is_approved(listener, timetable, level):
    listener.env["AGENT_APPROVAL"] = level
    timetable.script(prompt="summarise", cron="0 9 * * *")
    ts = listener.ask()
    listener.tick()
    assert "cron: 0 9 * * *" in listener.answers(ts)[0]
    listener.reply(ts, "!deny")
    listener.tick()
    assert timetable.stored() == []


def test_repeated_call_sets_and_confirms_one_schedule(listener, model, timetable):
    call = Call("schedule", action="create", prompt="look", in_minutes="20", at="", cron=None)
    model.script = steps(call, call, "Set.")
    ts = listener.ask()
    listener.tick()
    assert (len(timetable.stored()), len(listener.answers(ts))) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"prompt": "look"}, "exactly one of"),
        ({"prompt": "look", "in_minutes": 5, "at": "2030-01-01T09:00"}, "exactly one of"),
        ({"prompt": "x" * 2001, "in_minutes": 5}, "at most 2,000 characters"),
        ({"prompt": "look", "cron": "* * * * *"}, "15 minutes apart"),
        ({"action": "cancel", "number": 7}, "no schedule 7"),
    ],
)
def test_agent_is_told_what_was_wrong_with_its_call(listener, model, timetable, arguments, why):
    timetable.script(**arguments)
    listener.ask()
    listener.tick()
    assert why in model.prompts[-1].results[-1]
    assert timetable.stored() == []


@pytest.mark.parametrize(("count", "is_own"), [(MOST_FOR_PERSON, True), (MOST_IN_CHANNEL, False)])
def test_number_of_schedules_is_limited(listener, model, timetable, count, is_own):
    fill(listener, count, listener.requester if is_own else "UOTHER")
    timetable.set(in_minutes=20)
    assert f"may have {count} schedules" in model.prompts[-1].results[-1]
    assert len(timetable.stored()) == count


def test_scheduled_run_cannot_set_another(listener, model, timetable):
    timetable.set(steps(Call("schedule", action="create", prompt="again", in_minutes=1), "Done."),
                  in_minutes=1)  # fmt: skip
    timetable.run_next()
    assert tool.NO_PERSON in model.prompts[-1].results[-1]
    assert timetable.stored() == []


def test_scheduled_run_can_cancel_its_own_schedule_and_no_other(listener, model, timetable):
    cancels = [Call("schedule", action="cancel", number=number) for number in (2, 1)]
    timetable.set(steps(*cancels, "It is over."), cron="*/15 * * * *")
    fill(listener, 1, "UOTHER")
    timetable.run_next()
    assert tool.NOT_OWN in model.prompts[-1].results[0]
    assert [each.number for each, _ in timetable.stored()] == [2]
    assert timetable.runs()[0][0].startswith("Schedule 1 is cancelled.")


def test_commands_list_and_cancel_without_the_model(listener, store, model, slack, timetable):
    timetable.set(in_minutes=20)
    calls = len(model.prompts)
    asked = []
    for text in ("!schedules", "!cancel", "!cancel #1", "!cancel 1", "!schedules"):
        asked.append(listener.ask(text))
        listener.tick()
    listed, which, cancelled, again, none = (listener.answers(ts)[0] for ts in asked)
    assert "**1** (set by requester)" in listed
    assert cancelled.startswith("Schedule 1 is cancelled.")
    assert (which, again, none) == (wording.WHICH, wording.unknown(1), wording.NONE)
    slack.clock_offset_seconds += 1300
    listener.tick()
    assert (timetable.posts(), len(model.prompts)) == ([], calls)
    recorded = [each for each in listener.ledger.audit.read() if each.kind == Kind.SCHEDULE]
    assert [(each.user, each.detail.split()[0]) for each in recorded] == [
        (listener.requester, "set"),
        (listener.requester, "ended"),
    ]


def test_schedule_is_unknown_in_any_other_channel(listener, slack, timetable):
    listener.env["SLACK_DIRECT_MESSAGES"] = "true"
    dm = slack.add_dm(listener.requester)
    timetable.set(in_minutes=20, channel=dm, prompt="a private matter")
    listed, cancelled = listener.ask("!schedules"), listener.ask("!cancel 1")
    listener.tick()
    assert listener.answers(listed) + listener.answers(cancelled) == [
        wording.NONE,
        wording.unknown(1),
    ]
    assert len(timetable.stored(dm)) == 1


def test_number_is_not_given_twice_even_after_pruning(listener, slack, timetable):
    fill(listener, 3, listener.requester)
    for number in (2, 3):
        listener.ask(f"!cancel {number}")
    listener.tick()
    records = listener.ledger.records
    for key in list(Schedules(records).stale_keys(slack.now())):
        records.delete(key)
    assert [key[-1] for key in records.keys("schedule:")] == ["1", "3"]
    timetable.set(in_minutes=20)
    assert [each.number for each, _ in timetable.stored()] == [1, 4]


def test_prompt_notifies_nobody_and_keeps_no_secret(listener, slack, timetable):
    timetable.set(in_minutes=1, prompt=f"<!channel> <@{listener.requester}> {slack.bot_token}")
    assert slack.bot_token not in timetable.stored()[0][0].prompt
    timetable.run_next()
    assert (len(timetable.posts()), slack.pings) == (1, [])
