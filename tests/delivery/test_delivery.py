"""One answer, whole and in its thread, whatever Slack does with the post."""

import itertools

import pytest

from slack_listener.commands import stop
from slack_listener.delivery.outbox import REST_IN_FILE
from slack_listener.simulator import Reply, steps
from tests.support.listener import run


@pytest.mark.parametrize(
    "fault", ["429", "503", "drop", "drop_after", "500_after", "request_timeout"]
)
def test_faulty_post_ends_as_one_answer(listener, slack, model, fault):
    """https://github.com/openclaw/openclaw/issues/22780"""
    slack.fail("chat.postMessage", fault)
    slack.post_visibility_lag_seconds = 0.7
    ts = listener.ask()
    assert listener.tick() == []
    assert listener.answers(ts) == ["The answer."]
    assert len(model.prompts) == 1
    assert listener.ledger.open_claims() == {}


def test_answer_for_an_archived_channel_is_kept_until_it_can_be_posted(listener, slack, model):
    slack.fail("chat.postMessage", "is_archived", times=None)
    ts = listener.ask()
    [problem] = listener.tick()
    assert "unarchive" in problem
    assert listener.tick() == []  # Or cron would mail it every minute, for two weeks.
    assert "unarchive" in listener.record(ts).delivery_problem
    slack.heal()
    assert listener.tick() == []
    assert listener.answers(ts) == ["The answer."]
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    ("fault", "newest_first"), [("drop", False), ("drop_after", False), ("drop_after", True)]
)
def test_uncertain_post_is_settled_with_one_page_at_a_time(listener, slack, fault, newest_first):
    """As for a capped app, but with a second between calls in place of a minute."""
    ts = listener.ask()

    def chatter():
        for _ in range(20):
            slack.say(listener.channel, None, "chatter", thread_ts=ts)

    chatter()
    slack.fail("chat.postMessage", fault)
    slack.fail("conversations.replies", "access_denied", times=None)
    listener.tick()
    chatter()
    slack.heal()
    slack.max_page_size, slack.replies_newest_first = 15, newest_first
    every_other = itertools.cycle([False, True])
    slack.fail("conversations.replies", "429", times=None, when=lambda _: next(every_other))
    assert listener.tick() == []
    assert listener.answers(ts) == ["The answer."]
    assert listener.ledger.open_claims() == {}


def test_someone_elses_copy_of_our_marker_does_not_count_as_the_answer(listener, slack):
    ts = listener.ask()
    forged = {"event_type": "slack_listener_post", "event_payload": {"id": f"{ts}:0"}}
    slack.say(listener.channel, None, "forged", thread_ts=ts, metadata=forged)
    slack.fail("chat.postMessage", "drop")
    listener.tick()
    assert listener.answers(ts) == ["The answer."]


@pytest.mark.parametrize(
    ("deleted_at", "age_seconds"),
    [("chat.getPermalink", 60), ("chat.postMessage", 60), ("chat.postMessage", 0)],
)
@pytest.mark.parametrize("response", ["kept", "lost"])
def test_answer_never_stays_outside_its_thread(listener, slack, deleted_at, age_seconds, response):
    ts = listener.ask(age_seconds=age_seconds)

    def delete_parent(phase, method, args):
        if (phase, method) == ("before", deleted_at) and slack.thread(listener.channel, ts):
            slack.delete(listener.channel, ts)

    slack.hooks.append(delete_parent)
    if response == "lost":
        slack.fail("chat.postMessage", "drop_after")
    listener.tick()
    assert slack.history(listener.channel) == []
    assert listener.ledger.open_claims() == {}


def test_answer_is_markdown_without_previews(listener, model):
    """https://github.com/OpenHands/OpenHands/issues/13868"""
    model.script = lambda _: "**bold** and [label](https://example.com) and `a < b && c`"
    listener.ask()
    listener.tick()
    [post] = listener.calls("chat.postMessage")
    assert post.args["markdown_text"] == model.script(None)
    assert (post.args["unfurl_links"], post.args["unfurl_media"]) == (False, False)


def test_nothing_that_the_model_writes_pings_anyone(listener, slack, model):
    """https://github.com/NousResearch/hermes-agent/issues/26869"""
    loud = "<!channel> <!here|here> <!subteam^S1> <@U0000000099>"
    model.script = steps(run(f"echo '{loud}'"), run(f"echo '{loud}'", "HIGH"), loud)
    ts = listener.ask()
    listener.tick(SLACK_PROGRESS="cards")
    listener.reply(ts, "!deny")
    listener.tick(SLACK_PROGRESS="cards")
    assert len(listener.answers(ts)) == 2
    assert set(slack.pings) == {f"<@{listener.requester}>"}


def test_own_answer_that_holds_the_trigger_starts_nothing(listener, model):
    """https://github.com/PipedreamHQ/pipedream/issues/16598"""
    model.script = lambda _: "triage done"
    ts = listener.say("triage")
    for _ in range(3):
        listener.tick(SLACK_TRIGGER_PHRASES="triage", SLACK_ALLOWED_BOTS=listener.slack.bot_user_id)
    assert listener.answers(ts) == ["triage done"]


def test_long_and_heavily_formatted_answer_arrives_whole(listener, model):
    sections = [f"## Part {n}\n\n| a | b |\n|---|---|\n| {n} | x |\n" for n in range(15)]
    code = [f"line_{n} = {n}" for n in range(1200)]
    model.script = lambda _: "\n".join([*sections, "```python", *code, "```", "The end."])
    ts = listener.ask()
    listener.tick()
    parts = listener.answers(ts)
    lines = [line for part in parts for line in part.splitlines() if line and "```" not in line]
    assert lines == [line for line in model.script(None).splitlines() if line and "```" not in line]
    assert all(part.count("```") % 2 == 0 for part in parts)
    assert not [call for call in listener.calls("chat.postMessage") if call.error]


def test_layout_that_slack_refuses_is_sent_as_plain_text(listener, slack, model):
    slack.fail(
        "chat.postMessage", "invalid_blocks", times=None, when=lambda args: "markdown_text" in args
    )
    model.script = lambda _: "first " * 90 + "\n\n" + "second " * 80
    ts = listener.ask()
    listener.tick()
    assert " ".join(listener.answers(ts)).split() == model.script(None).split()


def test_secrets_are_masked_in_answers_and_logs(listener, slack, model):
    secrets = [slack.bot_token, model.env["LLM_API_KEY"], "hunter2"]
    model.script = lambda prompt: Reply(
        " ".join(secrets), status=400 if "fail" in prompt.last_user else 200
    )
    answered, failed = listener.ask("private words"), listener.ask("fail")
    listener.tick(AGENT_SECRETS="PASSWORD", PASSWORD="hunter2")
    masked = "[secret] [secret] <secret-hidden>"  # The last is the SDK's.
    assert listener.answers(answered) == [masked]
    assert "[secret]" in listener.log
    assert "[secret]" not in listener.answers(failed)[0]  # Details go to the log alone.
    assert not [each for each in (*secrets, "private words") if each in listener.log]


def test_reactions_show_seen_then_done_or_failed(listener, slack, model):
    seen = []

    def script(prompt):
        seen.append(slack.wait_until(lambda: slack.reactions(listener.channel, good)))
        return Reply("no", status=401) if "bad" in prompt.last_user else "yes"

    model.script = script
    good = listener.ask()
    listener.tick(SLACK_REPLY_MODE="thread+reaction", SLACK_DONE_REACTION=":Tada:")
    bad = listener.ask("bad")
    listener.tick(SLACK_REPLY_MODE="thread+reaction")
    assert seen[0] == {"eyes"}
    assert slack.reactions(listener.channel, good) == {"tada"}
    assert slack.reactions(listener.channel, bad) == {"warning"}
    assert "LLM_API_KEY" in listener.answers(bad)[0]


def test_throttled_reaction_delays_no_answer_and_is_finished_later(listener, slack):
    reacting = {"SLACK_REPLY_MODE": "thread+reaction"}
    slack.fail("reactions.remove", "429", retry_after_seconds=40)
    ts = listener.ask()
    listener.tick(**reacting)
    listener.reply(ts, "and then?")
    listener.tick(**reacting)
    assert len(listener.answers(ts)) == 2
    slack.clock_offset_seconds = 60
    listener.tick(**reacting)
    assert slack.reactions(listener.channel, ts) == {"white_check_mark"}


def test_reply_mode_none_posts_nothing_and_declines_what_needs_approval(listener, slack, model):
    model.script = steps(run("touch safe"), run("touch risky", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick(SLACK_REPLY_MODE="none", SLACK_PROGRESS="cards")
    assert [each.name for each in listener.work(ts).iterdir()] == ["safe"]
    assert "nobody can be asked" in model.prompts[-1].results[-1]
    assert not [call for call in slack.calls if call.method.startswith(("chat.", "reactions."))]


def test_post_that_shows_only_after_its_resend_is_withdrawn(listener, slack):
    slack.post_visibility_lag_seconds = 15
    slack.fail("chat.postMessage", "drop_after")
    ts = listener.ask()
    listener.tick()
    first, _ = listener.posts(ts)
    slack.clock_offset_seconds = 60
    listener.tick()
    assert listener.posts(ts) == [first]


def test_question_whose_recorded_copy_was_withdrawn_can_still_be_decided(listener, slack, model):
    model.script = steps(run("true", "HIGH"), "Done.")
    slack.post_visibility_lag_seconds = 15
    slack.fail("chat.postMessage", "drop_after")
    ts = listener.ask()
    listener.tick()
    slack.clock_offset_seconds, slack.post_visibility_lag_seconds = 60, 0
    listener.tick()
    [question] = listener.posts(ts)
    slack.react(listener.channel, question["ts"], listener.requester, "white_check_mark")
    for _ in range(2):
        listener.tick()
    question, answer = listener.answers(ts)
    assert (question.endswith(f"Approved by <@{listener.requester}>."), answer) == (True, "Done.")


def test_file_that_shows_only_after_its_resend_is_there_once(listener, slack, model):
    model.script = steps(run("mkdir outbox; echo x > outbox/a.txt"), "Sent.")
    slack.post_visibility_lag_seconds = 15
    slack.fail("files.completeUploadExternal", "drop_after")
    ts = listener.ask()
    listener.tick()
    assert [each["files"][0]["name"] for each in listener.posts(ts) if each.get("files")] == [
        "a.txt"
    ]


def test_upload_that_keeps_failing_holds_up_no_later_answer(listener, slack, model):
    model.script = steps(run("mkdir outbox; echo x > outbox/a.txt"), "Sent.")
    slack.fail("files.completeUploadExternal", "internal_error", times=None)
    ts = listener.ask()
    with listener.listening(SLACK_LEASE_SECONDS="3"):
        slack.wait_until(lambda: listener.calls("files.completeUploadExternal"))
        model.script = lambda _: "Later."
        listener.reply(ts, "and then?")
        assert listener.wait_for_answers(ts, 2) == ["Sent.", "Later."]
    slack.clock_offset_seconds = 2 * 3600
    listener.tick()
    assert "`a.txt`: Slack kept failing" in listener.answers(ts)[2]
    assert listener.ledger.open_claims() == {}


def test_answer_of_many_posts_is_its_opening_and_a_file(listener, slack, model):
    answer = "".join(f"Line {n} is for <!here>.\n\n" for n in range(20_000))
    model.script = lambda _: answer
    ts = listener.ask()
    listener.tick()
    [opening] = listener.answers(ts)
    assert (opening[:6], opening.endswith(REST_IN_FILE)) == ("Line 0", True)
    assert [(each.name, each.content) for each in slack.uploads] == [("answer.md", answer.encode())]
    assert slack.pings == []


def test_stop_halts_the_delivery_of_an_answer(listener, slack, model):
    slack.scopes.discard("files:write")
    model.script = lambda _: ("word " * 1900 + "\n\n") * 60
    ts = listener.ask()
    with listener.listening():
        listener.wait_for_answers(ts)
        listener.reply(ts, "!stop")
        slack.wait_until(lambda: not listener.ledger.open_claims(), 60)
    *parts, last = listener.answers(ts)
    assert (len(parts) < 60, last) == (True, stop.DELIVERY_HALTED)
