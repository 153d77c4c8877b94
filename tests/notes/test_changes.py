"""What the agent knows is current: https://github.com/langchain-ai/open-swe/pull/2298"""

import threading

import pytest

from slack_listener.notes import feed, wording
from slack_listener.notes.changes import QUESTION_WITHDRAWN
from slack_listener.simulator import Reply, steps
from slack_listener.slack import payloads
from slack_listener.sources.intake import Intake
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import told
from slack_listener.threads.thread import Result, Thread
from tests.support.listener import run


@pytest.fixture(
    params=["embedded", pytest.param("server", marks=pytest.mark.xdist_group("runner"))]
)
def backend(request, listener):
    if request.param == "server":
        runner = request.getfixturevalue("runner")
        listener.env |= {
            "AGENT_BACKEND": "server",
            "AGENT_APPROVAL": "risky",
            "AGENT_SERVER_URLS": runner.agent_url,
            "AGENT_SERVER_API_KEY": runner.agent_key,
        }


def change_while_thinking(listener, ts, change, **settings):
    """The model proposes an action only once the tick has found the change."""
    thinking, found = threading.Event(), threading.Event()

    def script(prompt):
        if wording.CHANGED in prompt.last_user:
            return "Changed course."
        thinking.set()
        found.wait(60)
        return Reply(calls=[run("touch wrong")], delay_seconds=1)

    listener.model.script = script
    with listener.listening(**settings):
        assert thinking.wait(60)
        if "SLACK_APP_TOKEN" in settings:
            listener.slack.wait_until(lambda: listener.slack.socket_count)
        change()
        listener.slack.wait_until(lambda: " correction " in listener.log)
        found.set()
        listener.wait_for_answers(ts)
    [answer] = listener.answers(ts)
    assert answer.startswith("Changed course.")
    assert not (listener.work(ts) / "wrong").exists()
    assert len(listener.record(ts).outcomes) == 1
    return listener.model.prompts[-1].last_user


def edit(listener, ts, text):
    listener.slack.edit(listener.channel, ts, f"{listener.mention} {text}")


def restart_what_was_asked(prompt):
    host = "bravo2" if "bravo2" in prompt.text else "alpha1"
    return steps(run(f"touch {host}", risk="HIGH"), "Done.")(prompt)


def claim(listener, ts):
    """Leave the request as a tick would that died just after claiming it."""
    parts = listener.assemble()
    intake = Intake(parts.slack, parts.ledger, parts.clock, parts.names.settings_for)
    intake.offer(payloads.from_event(listener.slack.event_payload(listener.channel, ts)))


def test_edit_reaches_the_working_agent_before_its_next_action_and_only_once(
    listener, model, backend
):
    ts = listener.ask("restart alpha1")
    note = change_while_thinking(listener, ts, lambda: edit(listener, ts, "restart bravo2"))
    assert "restart bravo2" in note
    model.script = lambda prompt: "Again."
    listener.reply(ts, "thanks")
    listener.tick()
    assert model.prompts[-1].text.count(wording.CHANGED) == 1
    assert "restart alpha1" in model.prompts[-1].text


@pytest.mark.parametrize("is_deleted", [False, True])
def test_socket_brings_a_change_without_a_read(listener, slack, is_deleted):
    parent = listener.say("the subject")
    remark = listener.reply(parent, "it is alpha1")
    listener.ask("restart it", thread_ts=parent)

    def change():
        slack.fail("conversations.replies", "internal_error", times=None)
        if is_deleted:
            slack.delete(listener.channel, remark)
        else:
            slack.edit(listener.channel, remark, "it is bravo2")

    note = change_while_thinking(listener, parent, change, SLACK_APP_TOKEN=slack.app_token)
    expected = wording.deleted([remark]) if is_deleted else '"text": "it is bravo2"'
    assert expected in note


def test_link_that_an_edit_adds_is_read(listener, slack):
    link = slack.permalink(listener.channel, listener.say("db-2 is down"))
    ts = listener.ask("look at this")
    told = change_while_thinking(
        listener, ts, lambda: edit(listener, ts, f"see <{link}>"), SLACK_APP_TOKEN=slack.app_token
    )
    assert "db-2 is down" in told


def test_working_agent_learns_that_its_request_was_deleted(listener, slack):
    parent = listener.say("the subject")
    ts = listener.ask("restart alpha1", thread_ts=parent)
    note = change_while_thinking(listener, parent, lambda: slack.delete(listener.channel, ts))
    assert wording.deleted_request(ts) in note


def test_next_turn_learns_of_an_apps_update_and_of_a_deletion(listener, slack, model):
    alert = slack.say(listener.channel, None, "", attachments=[{"text": "FIRING db-2"}])
    remark = listener.reply(alert, "probably the disk")
    asked = listener.ask("look", thread_ts=alert)
    listener.tick()
    slack.clock_offset_seconds += 3600
    with slack.lock:  # An app's update need not set `edited`.
        update = {"attachments": [{"text": "RESOLVED db-2"}]}
        slack.change_message(slack.channels[listener.channel], alert, update)
    slack.delete(listener.channel, remark)
    edit(listener, asked, "look closely")
    listener.tick()
    assert (len(model.prompts), len(listener.answers(alert))) == (1, 1)

    listener.reply(alert, "and now?")
    listener.tick()
    earlier, later = model.prompts
    assert later.messages[1 : len(earlier.messages)] == earlier.messages[1:]
    quoted = later.text.partition(wording.CHANGED)[2].partition("</slack_context>")[0]
    assert "RESOLVED db-2" in quoted
    assert "look closely" in quoted
    assert wording.deleted([remark]) in later.text
    assert later.last_user.endswith("and now?")


def test_correction_is_not_repeated_if_its_hearing_was_never_saved(
    listener, model, backend, monkeypatch
):
    monkeypatch.setattr(told, "correct", lambda thread, _: thread)
    ts = listener.ask("restart alpha1")
    listener.tick()
    edit(listener, ts, "restart bravo2")
    for text in ("one", "two"):
        listener.reply(ts, text)
        listener.tick()
    assert len(listener.answers(ts)) == 3
    assert model.prompts[-1].text.count(wording.CHANGED) == 1


def test_app_that_keeps_updating_its_message_does_not_hold_the_agent_still(
    listener, slack, model, monkeypatch
):
    monkeypatch.setattr(feed, "FIRST_REST_SECONDS", 600)
    alert = slack.say(listener.channel, None, "0% done")

    def script(prompt):
        slack.edit(listener.channel, alert, f"{len(model.prompts)}% done")
        slack.wait_until(lambda: " correction " in listener.log)
        if (listener.work(alert) / "acted").exists():
            return "Done."
        return Reply(calls=[run("touch acted")], delay_seconds=1)

    model.script = script
    listener.ask("act", thread_ts=alert)
    with listener.listening(SLACK_APP_TOKEN=slack.app_token):
        assert listener.wait_for_answers(alert) == ["Done."]
    assert model.prompts[-1].text.count(wording.CHANGED) == 1


def test_preview_that_slack_adds_is_no_edit(listener, slack, model):
    ts = listener.ask("see <https://example.com>")
    listener.tick()
    with slack.lock:
        preview = {"attachments": [{"from_url": "https://example.com", "text": "Example"}]}
        slack.change_message(slack.channels[listener.channel], ts, preview)
    listener.reply(ts, "and now?")
    listener.tick()
    assert wording.CHANGED not in model.prompts[1].text


def test_request_edited_while_it_waited_is_read_as_it_now_stands(listener, slack, model):
    ts = listener.ask("restart alpha1")
    claim(listener, ts)
    edit(listener, ts, "restart bravo2")
    slack.clock_offset_seconds += 60
    listener.tick()
    assert model.prompts[0].last_user.endswith("restart bravo2")
    assert "alpha1" not in model.prompts[0].text
    assert len(listener.answers(ts)) == 1


@pytest.mark.parametrize("has_follow_up", [False, True])
def test_request_deleted_while_it_waited_is_not_run(listener, slack, model, has_follow_up):
    ts = listener.ask("restart alpha1")
    claim(listener, ts)
    if has_follow_up:
        claim(listener, listener.ask("say hello", thread_ts=ts))
    slack.delete(listener.channel, ts)
    slack.clock_offset_seconds += 60
    listener.tick()
    results = [each.result for each in listener.record(ts).outcomes]
    assert results == [Result.WITHDRAWN, *[Result.ANSWERED] * has_follow_up]
    assert ["alpha1" in each.text for each in model.prompts] == [False] * has_follow_up
    assert len(listener.calls("chat.postMessage")) == has_follow_up
    assert listener.ledger.open_claims() == {}


def test_edit_withdraws_the_question_and_the_agent_asks_anew(listener, model):
    model.script = restart_what_was_asked
    ts = listener.ask("restart alpha1")
    listener.tick()
    edit(listener, ts, "restart bravo2")
    listener.tick()
    old, new = listener.answers(ts)
    assert old.endswith(QUESTION_WITHDRAWN)
    assert "touch bravo2" in new
    listener.reply(ts, "!approve")
    listener.tick()
    assert [each.name for each in listener.work(ts).glob("*[12]")] == ["bravo2"]


def test_approval_of_an_old_question_does_not_run_what_was_edited_away(listener, slack, model):
    model.script = restart_what_was_asked
    ts = listener.ask("restart alpha1")
    listener.tick()
    question = listener.record(ts).approval.ts
    slack.clock_offset_seconds += 3600
    for _ in range(2):  # The thread goes quiet, so that no scan reads it.
        listener.tick()
    edit(listener, ts, "restart bravo2")
    slack.react(listener.channel, question, listener.requester, "white_check_mark")
    listener.tick()
    assert not (listener.work(ts) / "alpha1").exists()
    assert wording.NOT_RUN in model.prompts[-1].text
    assert "touch bravo2" in listener.answers(ts)[-1]


def test_edit_of_context_leaves_the_question_standing(listener, slack, model):
    model.script = lambda p: "Done." if wording.CHANGED in p.text else restart_what_was_asked(p)
    alert = slack.say(listener.channel, None, "load is 91")
    listener.ask("restart alpha1", thread_ts=alert)
    listener.tick()
    slack.edit(listener.channel, alert, "load is 92")
    listener.reply(alert, "!approve")
    listener.tick()
    assert (listener.work(alert) / "alpha1").exists()
    assert "load is 92" in model.prompts[-1].last_user


def test_record_of_a_huge_thread_stays_small_and_keeps_its_parent():
    digests = {f"{1000 + number}.000000": "d" for number in range(5000)}
    thread = told.give(Thread(ThreadKey("C1", "1000.000000")), digests)
    assert len(thread.told) == told.MESSAGES_KEPT
    assert {"1000.000000", "5999.000000"} <= thread.told.keys()


def test_agent_learns_which_file_was_deleted(listener, slack, model):
    gone, kept = slack.add_file("hosts.txt", b"a"), slack.add_file("plan.txt", b"b")
    ts = listener.ask("wipe these", files=[gone, kept])
    listener.tick()
    files = [{"id": gone["id"], "mode": "tombstone"}, kept]
    slack.edit(listener.channel, ts, f"{listener.mention} wipe these", files=files)
    listener.reply(ts, "go on")
    listener.tick()
    told = f'now ["plan.txt"]. Those with the ids ["{gone["id"]}"] were deleted'
    assert told in model.prompts[-1].text
