"""Approving the rest of a turn, others' remarks, user groups, and what a question shows."""

import pytest
from msgspec.structs import replace

from slack_listener.agent import events, pending
from slack_listener.approvals import decisions
from slack_listener.approvals.description import describe
from slack_listener.commands import decide
from slack_listener.simulator import Call, Reply, steps
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Scheduled
from tests.promise.test_restore import Backup
from tests.support.listener import run


def risky(word):
    return run(f"echo {word} >> log", "HIGH")


def ran(listener, ts):
    log = listener.work(ts) / "log"
    return log.read_text().split() if log.exists() else []


def in_order(model, *replies):
    """Unlike `steps`, this does not start again at a new message."""
    left = iter(replies)
    model.script = lambda prompt: next(left)


def asked(listener):
    ts = listener.ask()
    listener.tick()
    assert listener.record(ts).approval
    return ts


def say(listener, ts, text, **fields):
    listener.reply(ts, text, **fields)
    listener.tick()


def test_approve_all_covers_the_rest_of_the_turn_and_no_more(listener, model):
    model.script = steps(risky("a"), risky("b"), "Done.")
    ts = asked(listener)
    say(listener, ts, "!approve all")
    question, answer = listener.answers(ts)
    assert (ran(listener, ts), answer) == (["a", "b"], "Done.")
    assert question.endswith("with the rest of this turn.")
    say(listener, ts, "again")
    assert listener.record(ts).approval and ran(listener, ts) == ["a", "b"]


def test_what_always_asks_still_asks_and_the_rest_stays_approved(listener, model):
    listener.env["AGENT_ALWAYS_ASK"] = "echo b"
    model.script = steps(risky("a"), risky("b"), risky("c"), "Done.")
    ts = asked(listener)
    say(listener, ts, "!approve all")
    assert listener.record(ts).approval and ran(listener, ts) == ["a"]
    say(listener, ts, "!approve")
    assert ran(listener, ts) == ["a", "b", "c"]


def test_approve_all_does_not_cover_what_someone_else_asks_later(listener, slack, model):
    listener.env["AGENT_ALWAYS_ASK"] = "echo b"
    in_order(model, risky("a"), risky("b"), risky("c"))
    ts = asked(listener)
    say(listener, ts, "!approve all")
    listener.reply(ts, "and do c", user=slack.add_user("colleague"))
    say(listener, ts, "!approve")
    assert listener.record(ts).approval and ran(listener, ts) == ["a", "b"]


def test_copy_made_while_the_rest_was_approved_repeats_nothing(listener, model, tmp_path):
    listener.env |= {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}
    trace, copies = tmp_path / "trace", []

    def back_up(prompt):
        if not copies:
            copies.append(Backup(listener))
        return run(f"echo b >> {trace}", "HIGH")

    model.script = steps(risky("a"), back_up, "Done.")
    ts = asked(listener)
    say(listener, ts, "!approve all")
    listener.slack.delete(listener.channel, listener.posts(ts)[-1]["ts"])  # No answer shows.
    copies[0].restore()
    listener.slack.clock_offset_seconds = 60
    listener.tick()
    assert listener.record(ts).approval and trace.read_text() == "b\n"


def test_action_cut_off_under_approve_all_has_an_unknown_outcome(listener, slack, model):
    slow = run("echo b >> log; sleep 600", "HIGH")
    model.script = steps(risky("a"), slow, lambda prompt: prompt.results[-1])
    ts = asked(listener)
    listener.reply(ts, "!approve all")
    tick = listener.spawn(SLACK_LEASE_SECONDS="1")
    slack.wait_until(lambda: "b" in ran(listener, ts), 120)
    tick.kill()
    tick.wait()
    listener.tick()
    assert pending.OUTCOME_UNKNOWN in listener.answers(ts)[-1]
    assert ran(listener, ts) == ["a", "b"]


@pytest.mark.parametrize(("decision", "expected"), [("!approve", ["a"]), ("!deny", [])])
def test_anothers_remark_waits_and_shares_the_answer(listener, slack, model, decision, expected):
    in_order(model, risky("a"), "Done.")
    ts = asked(listener)
    remark = listener.reply(ts, "mind the cache", user=slack.add_user("colleague"))
    for _ in range(2):
        listener.tick()
    assert listener.record(ts).approval and len(model.prompts) == 1
    say(listener, ts, decision)
    assert (ran(listener, ts), listener.answers(ts)[1:]) == (expected, ["Done."])
    assert "mind the cache" in model.prompts[-1].last_user
    assert listener.record(ts).finished(remark) and listener.ledger.open_claims() == {}


def test_schedules_run_is_no_reply_of_its_creators(listener, model):
    model.script = steps(risky("one"), "Done.")
    ts = asked(listener)
    thread = listener.record(ts)
    [first] = listener.ledger.claims(ThreadKey(listener.channel, ts))
    reply = replace(first, id=f"{ts}-later")
    assert decisions.take_reply(thread, reply).approval is None
    due = replace(reply, scheduled=Scheduled(1, "Report.", is_recurring=False))
    assert decisions.take_reply(thread, due).approval == thread.approval


def test_person_takes_over_a_bots_question_by_replying(listener, slack, model):
    listener.env["SLACK_ALLOWED_BOTS"] = "B0CLASSIC"
    model.script = steps(risky("a"), "Done.")
    ts = slack.say(listener.channel, None, listener.mention)
    listener.tick()
    assert listener.record(ts).approval.deciders == ()
    say(listener, ts, "ok")
    assert listener.record(ts).approval.deciders == (listener.requester,)


def test_bare_yes_decides_nothing_and_gets_a_hint(listener, slack, model):
    model.script = steps(risky("a"), "Done.")
    ts = asked(listener)
    for text in ("yes", f"{listener.mention} OK, go ahead!", ":+1:"):
        listener.reply(ts, text)
    say(listener, ts, "ok", user=slack.add_user("colleague"))
    only = f"Only <@{listener.requester}> can decide this."
    assert listener.answers(ts)[1:] == [*[decide.YES_IS_NO_DECISION] * 3, only]
    assert listener.record(ts).approval and ran(listener, ts) == []
    say(listener, ts, "!approve")
    assert ran(listener, ts) == ["a"]


@pytest.mark.parametrize("by", ["command", "reaction"])
def test_only_a_present_member_of_the_approvers_group_decides(listener, slack, model, by):
    left, member = slack.add_user("left"), slack.add_user("member")
    group = slack.add_user_group(left, member)
    slack.scopes.add("usergroups:read")
    listener.env |= {"SLACK_APPROVERS": group, "SLACK_ALLOWED_USERS": listener.requester}
    model.script = steps(risky("a"), "Done.")
    ts = asked(listener)
    assert f"<!subteam^{group}>" in listener.answers(ts)[0]
    slack.user_groups[group].remove(left)
    for user, expected in ((listener.requester, []), (left, []), (member, ["a"])):
        if by == "command":
            listener.reply(ts, "!approve", user=user)
        else:
            slack.react(listener.channel, listener.posts(ts)[0]["ts"], user, "white_check_mark")
        listener.tick()
        assert ran(listener, ts) == expected


@pytest.mark.parametrize("has_scope", [True, False])
def test_group_may_ask_unless_it_cannot_be_read(listener, slack, has_scope):
    listener.env["SLACK_ALLOWED_USERS"] = slack.add_user_group(listener.requester)
    slack.scopes |= {"usergroups:read"} if has_scope else set()
    members, others = listener.ask(), listener.ask(user=slack.add_user("other"))
    listener.tick()
    assert (len(listener.answers(members)), listener.answers(others)) == (has_scope, [])
    assert ("group_unreadable" in listener.log) != has_scope


def test_passing_fault_in_reading_a_group_loses_no_request(listener, slack):
    listener.env["SLACK_ALLOWED_USERS"] = slack.add_user_group(listener.requester)
    slack.scopes.add("usergroups:read")
    slack.fail("usergroups.users.list", "503", times=None)
    ts = listener.ask()
    listener.tick()
    assert listener.answers(ts) == []
    slack.heal()
    listener.tick()
    assert listener.answers(ts) == ["The answer."]


def test_directory_and_exported_variables_outlive_each_wait(listener, model):
    listener.env |= {"AGENT_SECRETS": "TOKEN", "TOKEN": "first-secret"}
    model.script = steps(
        run("mkdir a; cd a; export V=$'it\\'s\\n$(x)'; unset PAGER"),
        run("export W=2", "HIGH"),
        run('echo "$PWD|$V|$W|${PAGER-none}|$TOKEN" > ../log', "HIGH"),
        "Done.",
    )
    ts = asked(listener)
    kept = (listener.work(ts).parent / "tmp/.exported-variables").read_text()
    assert "first-secret" not in kept
    listener.env["TOKEN"] = "second-secret"
    for _ in range(2):
        say(listener, ts, "!approve")
    shown = (listener.work(ts) / "log").read_text()
    assert shown == "/thread/work/a|it's\n$(x)|2|none|second-secret\n"


def test_kept_variables_are_read_as_text_and_never_run(listener, model):
    model.script = steps(run("true"), run('echo "$A" >> log', "HIGH"), "Done.")
    ts = asked(listener)
    kept = listener.work(ts).parent / "tmp/.exported-variables"
    kept.write_bytes(b"echo x >> log; B=1\0$(echo x >> log)\0A=';exit;'\0\xff")
    say(listener, ts, "!approve")
    assert ran(listener, ts) == ["';exit;'"]


def test_question_gives_the_reason_but_not_the_reasoning(listener, slack, model):
    remark = f"<think>secret plan</think>The fix needs it, <!channel> {slack.bot_token}"
    model.script = steps(Reply(remark, [risky("a")]))
    [question] = listener.answers(asked(listener))
    assert "The fix needs it" in question and "[secret]" in question
    assert "secret plan" not in question and "channel" not in slack.pings


def test_summary_serves_where_the_model_gave_no_other_reason(listener, model):
    model.script = steps(Call("terminal", command="true", summary="Check it", security_risk="HIGH"))
    assert "My reason: `Check it`" in listener.answers(asked(listener))[0]


@pytest.mark.parametrize(
    ("arguments", "diff"),
    [
        ({"command": "str_replace", "old_str": "a\nb\nc", "new_str": "a\nB\nc"}, " a\n-b\n+B\n c"),
        ({"command": "str_replace", "old_str": "-- a"}, "--- a"),
        ({"command": "str_replace", "old_str": "a", "new_str": "a\n"}, " a\n+"),
        ({"command": "create", "file_text": "a\r\nb", "old_str": "stray"}, "+a\\r\n+b"),
        ({"command": "insert", "insert_line": 3, "new_str": "a"}, "+a"),
    ],
)
def test_edit_is_a_diff_beside_its_other_arguments(arguments, diff):
    shown = describe([events.Call("1", "file_editor", {"path": "x.py", **arguments})], str)
    assert shown.endswith(f"```diff\n{diff}\n```") and "path: x.py" in shown
    assert all(
        str(arguments[each]) in shown for each in {"command", "insert_line"} & set(arguments)
    )
    assert ("old_str: stray" in shown) == (arguments["command"] == "create")
