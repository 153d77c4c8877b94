"""Schedules in the channel file."""

import pytest

from slack_listener.errors import SetupError
from slack_listener.schedules import wording


def declare(listener, cron="0 * * * *", more=""):
    listener.configure(f'[[channels.ops.schedules]]\ncron = "{cron}"\nprompt = "sum up"\n{more}')


def test_declared_schedule_runs_until_it_leaves_the_file(listener, store, timetable):
    timetable.script()
    declare(listener)
    assert listener.tick() == []
    cancelled = listener.ask("!cancel 1")
    timetable.run_next()
    assert (timetable.runs(), listener.answers(cancelled)) == (
        [["Checked."]],
        [wording.declared(1)],
    )
    timetable.wait_until_due()
    listener.configure("")
    listener.tick()
    assert (len(timetable.posts()), timetable.stored()) == (1, [])


@pytest.mark.parametrize(
    ("more", "zone"),
    [
        ("", "UTC"),
        ('user = "{}"', "America/Los_Angeles"),
        ('timezone = "Asia/Tokyo"', "Asia/Tokyo"),
    ],
)
def test_its_zone_is_the_one_named_or_else_its_users(listener, timetable, more, zone):
    declare(listener, more=more.format(listener.requester))
    listener.tick()
    listener.tick()
    assert [each.zone for each, _ in timetable.stored()] == [zone]


def test_stopped_one_stays_stopped_until_it_is_changed(listener, slack, timetable):
    guest = slack.add_user("visitor", guest=True)
    declare(listener, more=f'user = "{guest}"')
    listener.tick()
    timetable.run_next()
    slack.clock_offset_seconds += 7200
    listener.tick()
    [notice] = timetable.posts()
    assert "may no longer ask" in notice["text"]
    timetable.script()
    declare(listener, more=f'user = "{listener.requester}"')
    listener.tick()
    timetable.run_next()
    assert timetable.runs() == [[], ["Checked."]]


@pytest.mark.parametrize(
    ("cron", "more", "why"),
    [("* * * * *", "", "15 minutes apart"), ("0 9 * * *", 'time_zone = "../x"', "Europe/Berlin")],
)
def test_bad_one_is_reported_and_holds_up_no_request(listener, cron, more, why):
    declare(listener, cron, more)
    ts = listener.ask()
    [problem] = listener.tick()
    assert (why in problem, listener.answers(ts)) == (True, ["The answer."])


def test_mistyped_key_is_an_error_that_names_it(listener):
    declare(listener, more='zone = "UTC"')
    with pytest.raises(SetupError, match="unknown key 'zone'"):
        listener.tick()


def test_doctor_tries_each_one(listener, slack):
    guest = slack.add_user("visitor", guest=True)
    tables = [("0 9 * * 1-5", ""), ("0 25 * * *", ""), ("0 8 * * *", f'user = "{guest}"')]
    listener.configure(
        "".join(
            f'[[channels.ops.schedules]]\ncron = "{cron}"\nprompt = "sum up"\n{more}\n'
            for cron, more in tables
        )
    )
    result = listener.command("doctor")
    good, unreadable, refused = (
        each for each in result.stdout.splitlines() if " schedules " in each
    )
    assert (result.returncode, good[:2], unreadable[:4], refused[:4]) == (1, "ok", "FAIL", "FAIL")
    assert "at 09:00 on Monday through Friday, next on" in good
    assert ("bad hour" in unreadable, "may not ask" in refused) == (True, True)


def test_one_that_returns_to_the_file_is_on_the_record_again(listener):
    declare(listener)
    listener.tick()
    listener.configure("")
    listener.tick()
    declare(listener)
    listener.tick()
    recorded = [each.detail.split()[0] for each in listener.ledger.audit.read()]
    assert recorded == ["set", "ended", "set"]
