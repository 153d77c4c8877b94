"""explain, --dry-run, status and retry, for each way in which a request can come about."""

from slack_listener.schedules.schedule import Schedule
from slack_listener.schedules.store import Schedules
from slack_listener.simulator import Reply, steps
from tests.support.listener import marker, run


def verdicts(cli, **settings):
    found = cli("--dry-run", "--json", **settings).json["messages"]
    return [(each["ts"], each["author"], each["reason"]) for each in found]


def test_explain_says_which_approval_was_which(cli, listener, model, link):
    model.script = steps(*(run(f"echo {word}", "HIGH") for word in ("one", "two", "3\n4")), "Done.")
    asked = listener.ask()
    for decision in ("!deny", "!approve"):
        listener.tick()
        listener.reply(asked, decision)
    listener.tick()
    lines = [line.strip() for line in cli("explain", link(asked)).out.splitlines()]
    assert lines[0].startswith("requester in #ops, ")
    assert lines[-6:-1] == [
        "Approval 1: terminal: echo one",
        "❌ Denied by @requester.",
        "Approval 2: terminal: echo two",
        "✅ Approved by @requester.",
        "Approval 3: terminal: echo 3\\n4",
    ]
    assert lines[-1].endswith("for approval by requester.")
    status = cli("status").out
    assert ("#ops" in status, "requester" in status) == (True, True)


def test_explain_names_guests_and_outsiders(cli, listener, slack, link):
    guest, outsider = slack.add_user("g", guest=True), slack.add_user("o", team="TELSEWHERE")
    assert "is a guest" in cli("explain", link(listener.ask(user=guest))).out
    assert "outside the workspace" in cli("explain", link(listener.ask(user=outsider))).out


def test_reaction_is_rehearsed_explained_and_retried_as_whoever_reacted(cli, listener, slack, link):
    listener.env["SLACK_TRIGGER_REACTIONS"] = "robot_face"
    listener.tick()
    guest = slack.add_user("visitor", guest=True)
    theirs, ours = listener.say("it broke", user=guest), listener.say("lunch?")
    slack.react(listener.channel, theirs, listener.requester, "robot_face")
    slack.react(listener.channel, ours, guest, "robot_face")
    assert verdicts(cli) == [(theirs, listener.requester, "reaction"), (ours, guest, "guest")]
    assert "No tick has taken the reaction" in cli("explain", link(theirs)).out
    assert "visitor reacted to it" in cli("explain", link(ours)).out

    listener.tick()
    story = cli("explain", link(theirs)).out
    assert story.startswith("visitor in #ops")
    assert "requester asked, by reacting with :robot_face:." in story

    assert cli("retry", link(theirs)).code == 0
    listener.tick()
    assert [each.user for each in listener.record(theirs).outcomes] == [listener.requester] * 2
    assert f"reaction to a message by {guest}: it broke" in cli("audit").out
    slack.unreact(listener.channel, theirs, listener.requester, "robot_face")
    assert "no longer has a trigger reaction" in cli("retry", link(theirs)).errors


def test_folded_alert_points_to_its_investigation(cli, listener, slack, link):
    bot = slack.add_user("monitor", bot=True)
    listener.env["SLACK_ALLOWED_BOTS"] = bot
    listener.configure('[channels.ops]\ntrigger = "bots"')
    first = listener.say("Disk on web-1 is 91% full", user=bot, age_seconds=120)
    again = listener.say("Disk on web-1 is 93% full", user=bot)
    assert verdicts(cli) == [(first, bot, "bot_post"), (again, bot, "repeat")]
    assert cli("--dry-run", "--since", "1m", "--json").json["messages"][0]["reason"] == "repeat"
    listener.tick()
    assert "(bot_post)" in cli("explain", link(first)).out
    story = cli("explain", link(again)).out
    assert ("It is repeat 1 of" in story, first.replace(".", "") in story) == (True, True)


def test_schedule_is_listed_rehearsed_and_explained(cli, listener, slack, model, link):
    daily = Schedule("a1", listener.channel, "sum up", "UTC", "* * * * *", listener.requester)
    Schedules(listener.ledger.records).add(daily, int(slack.now()) - 5)
    assert "#ops 1  next " in cli("status").out
    assert f"Schedule 1 of {listener.channel} would run" in cli("--dry-run").out
    assert "would end" in cli("--dry-run", SLACK_ALLOWED_USERS=slack.add_user("other")).out

    model.script = lambda prompt: Reply("bad key", status=401)
    listener.tick()
    messages = slack.channels[listener.channel].messages.values()
    opening = next(each["ts"] for each in messages if marker(each).startswith("schedule:"))
    assert "It ran as requester." in cli("explain", link(opening)).out
    assert "a run of a schedule" in cli("retry", link(opening)).errors
    assert "schedule 1: sum up" in cli("audit").out
    follow_up = listener.reply(opening, "and then?")
    reasons = {ts: reason for ts, _, reason in verdicts(cli)}
    assert (reasons[opening], reasons[follow_up]) == ("schedule", "follow_up")


def test_rehearsal_tries_the_channel_files_schedules(cli, listener):
    table = '[[channels.ops.schedules]]\nprompt = "sum up"\ncron = "{}"\n'
    listener.configure(table.format("0 9 * * *") + table.format("* * * * *"))
    ran = cli("--dry-run")
    assert (ran.code, "would be set (due " in ran.out) == (1, True)
    assert "would not be set. Runs must be at least" in ran.out
    assert not listener.state_dir.exists()
