"""status, explain, retry, pause and resume."""

import time

import pytest

from slack_listener.runner.deployment import LISTENER_TAG
from slack_listener.simulator import Reply, steps
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.thread import Thread
from tests.support.listener import run


def test_failed_request_is_listed_explained_and_retried(store, cli, listener, model, link):
    model.script = lambda prompt: Reply("bad key", status=401)
    asked = listener.ask()
    listener.tick()
    [failed] = cli("status", "--json").json["failed"]
    assert (failed["request"], failed["cause"]) == (asked, "model_auth")
    assert "failed (model_auth)" in cli("explain", failed["link"]).out

    model.script = lambda prompt: "Now it works."
    assert cli("retry", link(asked)).out.startswith("Queued retry 1.")
    assert "unfinished request" in cli("retry", link(asked)).errors
    assert [each["phase"] for each in cli("status", "--json").json["unfinished"]] == ["queued"]
    listener.tick()

    assert listener.answers(asked)[1:] == ["Now it works."]
    status = cli("status", "--json").json
    assert (status["failed"], status["unfinished"], status["problems"]) == ([], [], [])
    assert status["channels"][0]["spent_today"]["tokens"] == 120
    attempts = cli("explain", link(asked), "--json").json["attempts"]
    assert [each["result"] for each in attempts] == ["failed", "answered"]
    assert cli("retry", link(asked)).out.startswith("Queued retry 2.")


def test_paused_listener_answers_after_resume(store, cli, listener, link):
    assert cli("pause").code == 0
    asked = listener.ask()
    listener.tick()
    assert listener.answers(asked) == []
    assert cli("status", "--json").json["paused"]
    assert "The listener is paused" in cli("explain", link(asked)).out

    assert cli("resume").out.startswith("Resumed")
    listener.tick()
    assert listener.answers(asked) == ["The answer."]


def test_operator_reaches_a_deployed_listeners_state(runner, cli, listener):
    automation = runner.new_automation(name="cli-operated", tags=[LISTENER_TAG])
    operator = {"AUTOMATION_API_URL": runner.url, "AUTOMATION_API_KEY": runner.key}
    try:
        assert cli("pause", "--deployed", "cli-operated", **operator).code == 0
        assert "no listener named other" in cli("status", "--deployed", "other", **operator).errors
        assert not listener.state_dir.exists()
        listener.env |= operator | {"AUTOMATION_KV_TOKEN": runner.kv_token(automation)}
        assert listener.ledger.header().paused
    finally:
        runner.call("DELETE", f"/v1/{automation}")


def test_approval_shows_while_it_waits_and_cannot_be_replayed(cli, listener, model, link):
    model.script = steps(run("true", risk="HIGH"), "Done.")
    asked = listener.ask()
    listener.tick()
    assert "waiting for approval" in cli("status").out
    assert "for approval by requester" in cli("explain", link(asked)).out

    approval = listener.reply(asked, "!approve")
    listener.tick()
    story = cli("explain", link(asked)).out
    assert "Approval 1: terminal: true\n    ✅ Approved by @requester." in story
    assert "1 step" in story
    assert "delivered" in story
    assert "is a command" in cli("retry", link(approval)).errors


def test_retry_needs_an_author_and_a_channel_that_still_count(cli, listener, slack, link):
    asked, chat = listener.ask(), listener.say("chat")
    listener.tick()
    other_user, other_channel = slack.add_user("bystander"), slack.add_channel("dev")
    assert "no finished request" in cli("retry", link(chat)).errors
    assert "its author is not" in cli("retry", link(asked), SLACK_ALLOWED_USERS=other_user).errors
    assert "no longer one" in cli("retry", link(asked), SLACK_CHANNEL_ID=other_channel).errors
    slack.delete(listener.channel, asked)
    assert cli("retry", link(asked)).code == 1
    assert listener.ledger.open_claims() == {}
    assert "answered" in cli("explain", link(asked), SLACK_BOT_TOKEN="").out


def test_undelivered_answer_needs_attention(cli, listener, slack):
    slack.fail("chat.postMessage", "restricted_action", times=None)
    listener.ask()
    listener.tick()
    ran = cli("status", "--check")
    assert ran.code == 1
    assert "undelivered" in ran.out
    assert "restricted_action" in ran.out
    assert cli("status").code == 0


def test_explain_says_what_stands_in_the_way(cli, listener, slack, link):
    def explained(ts, channel=None):
        return cli("explain", link(ts, channel)).out

    old = listener.ask(age_seconds=3600)
    assert "No tick has run yet" in explained(old)
    assert not listener.state_dir.exists()
    ancient = listener.say("chat", age_seconds=100 * 3600)
    listener.tick()
    elsewhere = slack.add_channel("dev")
    guest = slack.add_user("guest", guest=True)

    assert "SLACK_POLL_LOOKBACK_MINUTES" in explained(old)
    assert "Ignored" in explained(ancient)
    assert "SLACK_THREAD_HORIZON_HOURS" in explained(listener.ask(thread_ts=ancient))
    assert "SLACK_ALLOWED_USERS" in explained(listener.ask(user=guest))
    assert "does not read its channel" in explained(listener.ask(channel=elsewhere), elsewhere)
    assert "No tick has read that far" in explained(listener.ask())
    assert "no such message" in cli("explain", link("1700000000.000001")).errors


@pytest.mark.parametrize(("age_seconds", "code"), [(60, 0), (3600, 1)])
def test_status_check_notices_when_ticks_stop(cli, listener, age_seconds, code):
    scan = listener.scan
    scan.ticked_at = time.time() - age_seconds
    scan.save(listener.ledger.records)
    assert cli("status", "--check").code == code


@pytest.mark.parametrize("verb", ["status", "audit", "usage", "backup"])
def test_state_that_cannot_be_reached_is_not_taken_for_none(cli, listener, verb):
    listener.state_dir.symlink_to(listener.state_dir)  # Unlike a mode, a loop stops root too.
    ran = cli(verb)
    assert (ran.code, "levels of symbolic links" in ran.errors) == (1, True)


def test_status_reads_no_finished_thread(cli, listener, monkeypatch):
    ledger, touched = listener.ledger, []
    key = ThreadKey(listener.channel, "1700000000.000001")
    ledger.save(Thread(key), ledger.hold(key), ledger.thread_and_home(key)[1])
    for name in ("get", "keys"):
        real = getattr(SqliteStore, name)
        monkeypatch.setattr(
            SqliteStore, name, lambda store, key, real=real: touched.append(key) or real(store, key)
        )
    assert cli("status").code == 0
    assert "progress" in touched
    assert not [each for each in touched if each.startswith("thread:")]


@pytest.mark.parametrize("fault", ["503", "429"])
def test_status_check_notices_a_channel_whose_reads_keep_failing(cli, listener, slack, fault):
    listener.tick()
    slack.fail("conversations.history", fault, times=None, retry_after_seconds=60)
    listener.tick()
    assert cli("status", "--check").code == 0
    listener.change_scan(
        failing_since={key: at - 30 * 3600 for key, at in listener.scan.failing_since.items()},
        holds={},
    )
    ran = cli("status", "--check")
    assert (ran.code, "Every read has failed for 30 h" in ran.out) == (1, True)
    slack.heal()
    listener.tick()
    assert cli("status", "--check").code == 0


def test_status_check_notices_a_name_that_does_not_resolve(cli, listener):
    listener.tick(SLACK_CHANNEL_ID="#gone")
    ran = cli("status", "--check")
    assert (ran.code, "#gone" in ran.out) == (1, True)


def test_status_check_notices_a_tick_that_holds_the_lease_and_reads_nothing(cli, listener):
    listener.change_scan(ticked_at=time.time() - 3600)
    assert listener.ledger.leases.acquire("listen")
    ran = cli("status", "--check")
    assert (ran.code, "has read nothing for" in ran.out) == (1, True)


@pytest.mark.parametrize(
    ("method", "code"), [("users.conversations", "missing_scope"), ("*", "token_revoked")]
)
def test_failing_listing_is_named_and_not_taken_for_no_tick(cli, listener, slack, method, code):
    slack.fail(method, code, times=None)
    listener.tick(SLACK_CHANNEL_SCOPE="all-public")
    ran = cli("status", "--check")
    assert (ran.code, code in ran.out, "No tick has run" in ran.out) == (1, True, False)


def test_channel_that_cannot_be_read_is_named_in_the_table_and_an_id_in_json(cli, listener, slack):
    listener.tick()
    slack.fail("conversations.history", "not_in_channel", times=None)
    listener.tick()
    assert "Cannot read #ops." in cli("status").out
    assert f"Cannot read {listener.channel}." in cli("status", "--json").json["problems"][0]
