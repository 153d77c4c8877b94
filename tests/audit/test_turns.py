"""What real turns leave in the audit record."""

import threading

import pytest

from slack_listener.errors import Unavailable
from slack_listener.simulator import Call, Reply, steps
from slack_listener.times import DAY_SECONDS
from tests.support.http import http_server
from tests.support.listener import run


def story(listener):
    return [(each.user, each.kind, each.detail) for each in listener.ledger.audit.read()]


def of_kind(listener, kind):
    return [detail for _, its_kind, detail in story(listener) if its_kind == kind]


def test_request_decisions_and_actions_outlive_their_thread(store, listener, slack, model):
    asker, approver = listener.requester, slack.add_user("approver")
    listener.env["SLACK_APPROVERS"] = approver
    model.script = steps(run("echo a"), run("echo b", "HIGH"), run("echo c", "HIGH"), "Done.")
    ts = listener.ask("tidy up")
    for decision in ("!deny no", "!approve"):
        listener.tick()
        listener.reply(ts, decision, user=approver)
    listener.tick()
    assert listener.answers(ts)[-1] == "Done."

    slack.clock_offset_seconds = 80 * DAY_SECONDS
    listener.tick()
    assert listener.ledger.thread_keys() == []
    *told, ended = story(listener)
    assert told == [
        (asker, "asked", f"message: @{slack.bot_user_id} tidy up"),
        (asker, "action", "terminal: echo a"),
        (asker, "approval_asked", "terminal: echo b"),
        (approver, "command", "message: !deny no"),
        (approver, "not_approved", f"Denied by @{approver}. terminal: echo b"),
        (asker, "approval_asked", "terminal: echo c"),
        (approver, "command", "message: !approve"),
        (approver, "approved", f"Approved by @{approver}. terminal: echo c"),
        (asker, "action", "terminal: echo c"),
    ]
    assert (ended[:2], ended[2].split(" · ")[0]) == ((asker, "ended"), "answered")

    slack.clock_offset_seconds = 92 * DAY_SECONDS
    listener.tick()
    assert story(listener) == []
    [spent] = listener.ledger.usage.since(0).values()
    assert (spent.users[asker].turns, spent.whole.tokens) == (1, 120 * len(model.prompts))


def test_no_secret_is_stored_and_a_turn_leaves_one_key(listener, model):
    secret = listener.env["DEPLOY_TOKEN"] = "correct-horse-battery"
    edit = Call("file_editor", command="create", path="a", file_text="x" * 490 + secret * 99)
    model.script = steps(run(f"echo {secret}"), edit, "Done.")
    listener.ask(f"use {secret}")
    listener.tick(AGENT_SECRETS="DEPLOY_TOKEN")
    [key] = listener.store.keys("stored-audit:")
    assert b"correct" not in listener.store.get(key)
    assert of_kind(listener, "action")[0] == "terminal: echo [secret]"


def test_action_waits_while_it_cannot_be_recorded(listener, slack, model, monkeypatch):
    refused, is_mended = threading.Semaphore(0), threading.Event()

    def put(key, value, *also):
        if not is_mended.is_set() and any(b"touch ran" in (each or b"") for _, each in also):
            refused.release()
            raise Unavailable("The store did not answer.")
        real_put(key, value, *also)

    model.script = steps(run("true"), run("touch ran"), "Done.")
    with listener.listening() as parts:
        real_put = parts.store.put
        monkeypatch.setattr(parts.store, "put", put)
        ts = listener.ask()
        assert all(refused.acquire(timeout=60) for _ in range(3))
        assert (len(model.prompts), (listener.work(ts) / "ran").exists()) == (2, False)
        is_mended.set()
        assert listener.wait_for_answers(ts) == ["Done."]
    assert (listener.work(ts) / "ran").exists()
    assert of_kind(listener, "action") == ["terminal: true", "terminal: touch ran"]


def test_action_that_is_running_at_a_kill_is_on_record_once(listener, slack, model):
    def script(prompt):
        return "Done." if len(model.prompts) > 1 else Reply(calls=[run("touch ran; sleep 60")])

    model.script = script
    ts = listener.ask()
    tick = listener.spawn()
    slack.wait_until((listener.work(ts) / "ran").exists, 120)
    tick.kill()
    tick.wait()
    assert [kind for _, kind, _ in story(listener)] == ["asked", "action"]
    listener.tick()
    assert [kind for _, kind, _ in story(listener)] == ["asked", "action", "ended"]
    [spent] = listener.ledger.usage.since(0).values()
    assert (spent.whole.turns, spent.whole.tokens) == (1, 240)


def test_refused_host_is_recorded_once_a_turn(listener, model):
    fetch = "python3 -c 'import urllib.request as u; u.urlopen(\"http://refused.invalid/\")'"
    model.script = steps(run(fetch), run(f"{fetch}; true"), "Done.")
    listener.ask()
    listener.tick(AGENT_NETWORK="allowed.invalid", AGENT_APPROVAL="never")
    assert of_kind(listener, "host_refused") == ["refused.invalid:80"]


def test_reached_host_is_recorded(listener, model):
    with http_server(lambda call: (200, b"up")) as url:
        model.script = steps(run(f"curl -s --noproxy '' {url}"), lambda prompt: prompt.results[0])
        ts = listener.ask()
        listener.tick(AGENT_NETWORK=url.removeprefix("http://"), AGENT_APPROVAL="never")
    assert listener.answers(ts)[0].startswith("up")
    assert of_kind(listener, "host_reached") == [url.removeprefix("http://")]


def test_stop_is_recorded_with_who_gave_it(listener, slack, model):
    model.script = steps(run("touch ran; sleep 60"), "Too late.")
    other = slack.add_user("other")
    with listener.listening():
        ts = listener.ask()
        slack.wait_until((listener.work(ts) / "ran").exists, 60)
        listener.reply(ts, "!stop", user=other)
        listener.wait_for_answers(ts)
    assert story(listener)[2] == (other, "command", "message: !stop")
    assert [each.split(" · ")[0] for each in of_kind(listener, "ended")] == ["stopped"]


def test_actions_on_an_agent_server_are_recorded(runner, listener, model):
    listener.env |= runner.as_backend
    model.script = steps(run("echo a"), run("echo b"), "Done.")
    listener.ask()
    listener.tick()
    assert of_kind(listener, "action") == ["terminal: echo a", "terminal: echo b"]


def test_token_after_a_line_break_in_an_argument_is_not_stored(listener, model):
    model.script = steps(Call("memory", action="list", text="use\nghp_" + "a" * 36), "Done.")
    listener.ask()
    listener.tick()
    assert of_kind(listener, "action") == ['memory: {"action": "list", "text": "use\\n[secret]"}']


@pytest.mark.parametrize("unused", [Reply(finish_reason="content_filter"), Reply(status=400)])
def test_every_reply_is_charged_once_though_its_turn_fails(listener, model, unused):
    replies = [Reply("Cut", finish_reason="length"), unused, Reply(finish_reason="content_filter")]
    model.script = lambda prompt: replies.pop(0) if replies else "Done."
    paid = 120 * sum(each.status == 200 for each in replies)
    ts = listener.ask()
    for _ in range(2):
        listener.tick()
        listener.reply(ts, "again")
    listener.tick()
    [spent] = listener.ledger.usage.since(0).values()
    assert (spent.whole.turns, spent.whole.tokens) == (3, paid + 120)
