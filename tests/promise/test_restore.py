"""Nothing is repeated when the state is old or lost: Slack is the second record."""

import pytest

from slack_listener.agent import pending
from slack_listener.errors import SetupError
from slack_listener.simulator import steps
from tests.support.backups import Backup
from tests.support.listener import run

HOUR = 3600


@pytest.fixture
def trace(listener, model, tmp_path):
    """The file to which a risky action adds a line."""
    listener.env |= {"AGENT_CONFINEMENT": "off", "AGENT_APPROVAL": "risky"}
    file = tmp_path / "trace"
    file.touch()
    model.script = steps(run(f"echo ran >> {file}", "HIGH"), "Done.")
    return file


def words(listener):
    messages = listener.slack.channels[listener.channel].messages.values()
    return [each["text"] for each in messages if each.get("user") == listener.slack.bot_user_id]


def test_copy_from_twenty_hours_ago_answers_nothing_again(listener, slack, model, store):
    followed = listener.ask()
    listener.tick()
    backup = Backup(listener)
    listener.ask("a new thread")
    for text in ("one", "two", "!status", "!mute"):
        listener.reply(followed, text)
    listener.ask("!help")
    listener.tick()
    before, prompts = words(listener), len(model.prompts)
    backup.restore()
    slack.clock_offset_seconds = 20 * HOUR
    assert listener.tick() == []
    assert (words(listener), len(model.prompts)) == (before, prompts)
    assert listener.ledger.open_claims() == {}
    assert listener.record(followed).muted

    listener.ask("and now?", thread_ts=followed)
    listener.tick()
    assert len(words(listener)) == len(before) + 1
    assert all(each in model.prompts[-1].last_user for each in ("was lost", "two"))


@pytest.mark.parametrize("loss", ["deleted", "emptied"])
def test_lost_database_repeats_nothing_and_loses_nothing(listener, model, loss):
    answered = listener.ask()
    assert listener.command().returncode == 0
    for file in listener.state_dir.glob("state.db*"):
        file.unlink()
    if loss == "emptied":
        (listener.state_dir / "state.db").touch()
    unanswered = listener.ask()
    listener.reply(unanswered, "chatter", user=listener.slack.add_user("guest", guest=True))
    listener.tick()
    assert [listener.answers(ts) for ts in (answered, unanswered)] == [["The answer."]] * 2
    assert len(model.prompts) == 2


@pytest.mark.parametrize("folders", [True, False], ids=["with folders", "the store alone"])
@pytest.mark.parametrize("decision", ["reply", "reaction"])
@pytest.mark.parametrize("then", ["answers", "asks again"])
def test_approved_action_does_not_run_again(listener, slack, model, trace, folders, decision, then):
    ts = listener.ask()
    listener.tick()
    backup = Backup(listener)
    if then == "asks again":
        model.script = lambda prompt: run("echo another", "HIGH")
    if decision == "reply":
        listener.reply(ts, "!approve")
    else:
        slack.react(
            listener.channel, listener.posts(ts)[0]["ts"], listener.requester, "white_check_mark"
        )
    listener.tick()
    before = words(listener)
    backup.restore(folders)
    listener.tick()
    assert trace.read_text() == "ran\n"
    assert words(listener)[: len(before)] == before
    if then == "answers":
        assert words(listener) == before
    elif folders:
        assert pending.OUTCOME_UNKNOWN in model.prompts[-1].text


def test_approval_that_is_still_open_survives_a_restore(listener, trace):
    ts = listener.ask()
    listener.tick()
    Backup(listener).restore()
    listener.reply(ts, "!approve")
    listener.tick()
    assert (trace.read_text(), listener.answers(ts)[1:]) == ("ran\n", ["Done."])


def test_fresh_request_costs_no_look_at_its_thread(listener, slack):
    """The first is older than the tick, but the poll has shown that it has no reply."""
    old = listener.ask()
    with listener.listening(SLACK_APP_TOKEN=slack.app_token):
        listener.wait_for_answers(old)
        slack.wait_until(lambda: slack.socket_count)
        slack.fail("conversations.replies", "503", times=None)
        assert listener.wait_for_answers(listener.ask()) == ["The answer."]
    first_post = listener.calls("chat.postMessage")[0]
    assert not [
        each
        for each in listener.calls("conversations.replies")
        if each.args["oldest"] == old and each.at < first_post.at
    ]


def test_what_was_said_while_muted_is_not_taken_after_a_restore_of_the_cursors(listener, model):
    ts = listener.ask()
    listener.tick()
    cursors = listener.store.get("progress")
    for text in ("!mute", "between us", "!unmute"):
        listener.reply(ts, text)
    listener.tick()
    listener.store.put("progress", cursors)
    listener.tick()
    assert len(model.prompts) == 1


def test_tick_ends_when_its_database_is_deleted_and_does_not_answer_beside_the_next(
    listener, stand_in
):
    with pytest.raises(SetupError, match="deleted or replaced"), listener.listening():
        listener.wait_for_answers(listener.ask())
        for file in listener.state_dir.glob("state.db*"):
            file.unlink()
        ts = listener.ask()
        listener.tick()
    assert (stand_in.leads.count(ts), len(listener.answers(ts))) == (1, 1)


def test_old_answer_that_is_found_during_a_turn_leaves_that_turn_alone(listener, slack, stand_in):
    ts = listener.ask()
    listener.tick()
    backup = Backup(listener)
    listener.reply(ts, "follow-up")
    listener.tick()
    backup.restore()
    stand_in.seconds = 6
    slack.fail("conversations.replies", "503")  # The event then comes before the poll.
    with listener.listening(SLACK_APP_TOKEN=slack.app_token):
        slack.wait_until(lambda: slack.socket_count)
        new = listener.ask("and now?", thread_ts=ts)
        listener.wait_for_answers(ts, 3)
    assert stand_in.leads.count(new) == 1


def test_request_whose_answer_was_halted_does_not_run_again(listener, slack, stand_in):
    listener.tick()
    backup = Backup(listener)
    ts = listener.ask()
    slack.fail("chat.postMessage", "503", times=None, when=lambda args: "This answers" in str(args))
    with listener.listening():
        slack.wait_until(lambda: listener.calls("chat.postMessage"))
        listener.reply(ts, "!stop")
        listener.wait_for_answers(ts, 2)
    before = words(listener)
    backup.restore()
    listener.tick()
    assert (stand_in.leads, words(listener)) == ([ts], before)


def test_wait_notice_that_the_copy_does_not_know_is_removed(listener, slack, stand_in):
    stand_in.seconds = 100
    listener.tick()
    backup = Backup(listener)
    asked = listener.ask(), listener.ask()
    with listener.listening(AGENT_MAX_PARALLEL="1"):
        slack.wait_until(lambda: words(listener))
    backup.restore()
    stand_in.seconds = 0
    listener.tick()
    assert [len(listener.posts(each)) for each in asked] == [1, 1]


def test_old_request_waits_until_its_thread_can_be_read(listener, slack, stand_in):
    listener.tick()
    backup = Backup(listener)
    ts = listener.ask()
    listener.tick()
    backup.restore()
    slack.fail("conversations.replies", "access_denied", when=lambda args: args["oldest"] == ts)
    listener.tick()
    listener.tick()
    assert (stand_in.leads, len(listener.calls("chat.postMessage"))) == ([ts], 1)
    assert listener.ledger.open_claims() == {}


def test_decision_that_cannot_be_edited_in_is_posted_and_counts_as_much(listener, slack, trace):
    ts = listener.ask()
    listener.tick()
    backup = Backup(listener)
    slack.fail("chat.update", "internal_error", times=None)
    listener.reply(ts, "!approve")
    listener.tick()
    assert (trace.read_text(), listener.answers(ts)[-1]) == ("ran\n", "Done.")
    before = words(listener)
    backup.restore()
    listener.tick()
    assert (trace.read_text(), words(listener)) == ("ran\n", before)
