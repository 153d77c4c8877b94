"""Schedules in a thread where something else is going on."""

import pytest

from slack_listener.simulator import Call, steps
from slack_listener.tools import schedule as tool
from tests.support.listener import run

LATER = Call("schedule", action="create", prompt="look", in_minutes=20)


def test_remark_during_the_approval_does_not_make_its_author_the_creator(
    listener, slack, model, timetable
):
    model.script = lambda prompt: (
        "Set."
        if "is set" in prompt.text
        else Call("schedule", action="create", prompt="look", cron="0 9 * * *")
    )
    ts = listener.ask("every day, please")
    listener.tick()
    listener.reply(ts, "good idea", user=slack.add_user("bystander"))
    listener.tick()
    listener.reply(ts, "!approve")
    listener.tick()
    assert [each.user for each, _ in timetable.stored()] == [listener.requester]


@pytest.mark.parametrize("is_someone_else", [True, False])
def test_it_is_set_only_if_one_person_can_have_asked(
    listener, slack, model, timetable, is_someone_else
):
    model.script = steps(LATER, "Done.")
    ts = listener.ask("look again later")
    listener.reply(
        ts, f"{listener.mention} hm", user=slack.add_user("bystander") if is_someone_else else None
    )
    listener.tick()
    assert [each.user for each, _ in timetable.stored()] == (
        [] if is_someone_else else [listener.requester]
    )
    assert is_someone_else == (tool.SEVERAL_ASKERS in model.prompts[-1].results[-1])


def test_one_off_waits_for_an_approval_in_its_thread_and_does_not_decline_it(
    listener, slack, model, timetable
):
    ts = timetable.set(in_minutes=20)
    model.script = steps(run("echo ran", "HIGH"), "Done.")
    listener.reply(ts, "now restart it")
    listener.tick()
    waiting = listener.record(ts).approval
    timetable.run_next()
    assert waiting and listener.record(ts).approval == waiting
    model.script = lambda prompt: "Checked." if "Scheduled run" in prompt.last_user else "Done."
    listener.reply(ts, "!approve")
    listener.tick()
    slack.clock_offset_seconds += 61
    listener.tick()
    assert listener.answers(ts)[-2:] == ["Done.", "Checked."]
