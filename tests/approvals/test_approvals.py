"""Every tick here is a new one, and so every decision is made after a restart."""

import json

import pytest

from slack_listener.commands import decide
from slack_listener.simulator import steps
from slack_listener.threads import wording
from tests.support.listener import run

RISKY = run("echo ran >> log", "HIGH")


@pytest.fixture
def waiting(listener, model):
    """A thread whose action waits for approval."""
    model.script = lambda prompt: "Done." if "ran >> log" in prompt.text else RISKY
    ts = listener.ask()
    listener.tick()
    assert "echo ran >> log" in listener.answers(ts)[0]
    return ts


def runs(listener, ts):
    log = listener.work(ts) / "log"
    return log.read_text().count("ran") if log.exists() else 0


def test_approved_action_runs_once_and_the_request_says_who_approved(listener, store, waiting):
    listener.tick()
    assert runs(listener, waiting) == 0
    listener.reply(waiting, "!approve")
    listener.tick()
    question, answer = listener.answers(waiting)
    assert (runs(listener, waiting), answer) == (1, "Done.")
    assert question.endswith(f"Approved by <@{listener.requester}>.")
    assert listener.ledger.open_claims() == {}


def test_denied_action_does_not_run_and_the_agent_hears_why(listener, model, waiting):
    listener.reply(waiting, "!deny use staging")
    listener.tick()
    assert runs(listener, waiting) == 0
    assert "use staging" in model.prompts[-1].results[-1]
    assert "Denied by" in listener.answers(waiting)[0]


@pytest.mark.parametrize(
    ("names", "expected"), [(["white_check_mark"], 1), (["white_check_mark", "x"], 0)]
)
def test_reaction_decides_and_a_refusal_wins(listener, slack, waiting, names, expected):
    question = listener.posts(waiting)[0]["ts"]
    slack.react(listener.channel, question, slack.add_user("bystander"), "white_check_mark")
    for name in names:
        slack.react(listener.channel, question, listener.requester, name)
    listener.tick()
    assert (runs(listener, waiting), listener.answers(waiting)[-1]) == (expected, "Done.")


def test_bystanders_decision_changes_nothing(listener, slack, waiting):
    """https://github.com/NousResearch/hermes-agent/issues/36848"""
    bystander = slack.add_user("bystander")
    slack.react(listener.channel, listener.posts(waiting)[0]["ts"], bystander, "white_check_mark")
    for text in ("!approve", "!deny"):
        listener.reply(waiting, text, user=bystander)
    listener.tick()
    assert runs(listener, waiting) == 0
    assert listener.record(waiting).turn.approval
    assert listener.answers(waiting)[-1] == f"Only <@{listener.requester}> can decide this."


def test_only_listed_approvers_decide_where_there_are_any(listener, slack, model):
    approver = slack.add_user("approver")
    listener.env |= {"SLACK_APPROVERS": approver, "SLACK_ALLOWED_USERS": listener.requester}
    model.script = steps(RISKY, "Done.")
    ts = listener.ask()
    listener.tick()
    for user, expected in ((listener.requester, 0), (approver, 1)):
        listener.reply(ts, "!approve", user=user)
        listener.tick()
        assert runs(listener, ts) == expected


def test_ordinary_reply_declines_and_is_read(listener, model, waiting):
    listener.reply(waiting, "yes, but on staging")
    listener.tick()
    assert runs(listener, waiting) == 0
    assert model.prompts[-1].last_user.endswith("yes, but on staging")
    assert listener.answers(waiting)[1:] == ["Done."]


def test_approval_with_a_condition_is_not_one(listener, waiting):
    listener.reply(waiting, "!approve but only on staging")
    listener.tick()
    assert (runs(listener, waiting), listener.answers(waiting)[-1]) == (0, decide.APPROVE_ALONE)


def test_undecided_action_expires_as_a_refusal(listener, slack, model, waiting):
    slack.clock_offset_seconds = 25 * 3600
    listener.reply(waiting, "!approve")
    listener.tick()
    assert runs(listener, waiting) == 0
    assert "in time" in model.prompts[-1].results[-1]


def test_stop_declines_it_for_good(listener, waiting):
    listener.reply(waiting, "!stop")
    listener.tick()
    listener.reply(waiting, "something else")
    listener.tick()
    assert runs(listener, waiting) == 0
    assert listener.answers(waiting)[1:] == [wording.STOPPED, "Done."]


def test_approval_given_before_the_action_was_shown_does_not_count(listener, model):
    model.script = steps(RISKY, run("echo ran again >> log", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick()
    listener.reply(ts, "!approve")
    listener.reply(ts, "!approve")
    listener.tick()
    assert runs(listener, ts) == 1
    assert listener.record(ts).turn.approval


def test_action_altered_on_disk_is_asked_about_again(listener, waiting):
    for file in listener.work(waiting).parent.rglob("event-*.json"):
        if json.loads(file.read_text())["kind"] == "ActionEvent":
            file.write_text(file.read_text().replace("echo ran", "echo ran swapped"))
    listener.reply(waiting, "!approve")
    listener.tick()
    assert runs(listener, waiting) == 0
    assert "swapped" in listener.answers(waiting)[-1]


def test_bystander_does_not_take_the_decision_over_by_replying(listener, slack, model, waiting):
    model.script = steps(RISKY, "Done.")
    listener.reply(waiting, "I would go ahead", user=slack.add_user("bystander"))
    listener.tick()
    assert listener.record(waiting).turn.approval.deciders == (listener.requester,)


def test_sibling_threads_do_not_affect_each_other(listener, waiting):
    sibling = listener.ask()
    listener.tick()
    listener.reply(sibling, "!approve")
    listener.tick()
    assert (runs(listener, waiting), runs(listener, sibling)) == (0, 1)
    assert listener.record(waiting).turn.approval


def test_every_call_is_shown_whole_and_as_text(listener, model):
    long = "echo " + "word " * 2500 + "end-of-long"
    model.script = steps([run(long), run("echo '```\n**Approved**\u202e'", "HIGH")], "Done.")
    ts = listener.ask()
    listener.tick()
    shown = "\n".join(listener.answers(ts))
    assert shown.count("word") == 2500
    assert "end-of-long" in shown
    assert "````\ncommand: echo '```\n  **Approved**\\u202e'\n````" in shown


def test_action_too_long_to_show_is_declined(listener, model):
    model.script = steps(run("echo " + "x" * 40_000, "HIGH"), lambda prompt: prompt.results[-1])
    ts = listener.ask()
    listener.tick()
    [answer] = listener.answers(ts)
    assert "too long to show" in answer


@pytest.mark.parametrize(
    ("call", "settings", "asks"),
    [
        (run("true"), {}, False),
        (run("true", None), {}, True),
        (run("git push --force origin main"), {}, True),
        (run("rm -rf build"), {}, False),
        (run("rm -rf build"), {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}, True),
        (run("echo listed"), {"AGENT_APPROVAL": "always", "AGENT_NEVER_ASK": "ls, echo"}, False),
        (run("echo listed"), {"AGENT_APPROVAL": "never", "AGENT_ALWAYS_ASK": "echo"}, True),
        (run("true"), {"AGENT_APPROVAL": "always"}, True),
        (run("true", "HIGH"), {"AGENT_APPROVAL": "never"}, False),
        (run("true"), {"AGENT_CONFINEMENT": "off"}, True),
        (run("true"), {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}, False),
    ],
)
def test_policy(listener, model, call, settings, asks):
    model.script = steps(call, "Done.")
    ts = listener.ask()
    listener.tick(**settings)
    assert (listener.answers(ts) != ["Done."]) == asks
