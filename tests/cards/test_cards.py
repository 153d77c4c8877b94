import threading
import time
from functools import partial

import pytest

from slack_listener.agent.events import Call, Completed, Retrying, Spent, Started, Usage
from slack_listener.cards import card, titles
from slack_listener.cards.budget import CardBudget
from slack_listener.cards.updater import CardUpdater
from slack_listener.simulator import Call as ToolCall
from slack_listener.simulator import Reply, steps
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.thread import Turn as StoredTurn
from tests.support.listener import marker, run


@pytest.fixture(autouse=True)
def cards_on(listener):
    del listener.env["SLACK_PROGRESS"]


def cards(listener, ts):
    return [each for each in listener.posts(ts) if not marker(each)[:1].isdigit()]


def plan(message):
    block = message["blocks"][0]
    return block["title"], [(task["title"], task["status"]) for task in block["tasks"]]


class Turn:
    """Feeds an updater events directly, for more and quicker steps than a model would give."""

    def __init__(self, listener, beside=None):
        self.parts = beside.parts if beside else listener.assemble()
        slack, clock = self.parts.slack, self.parts.clock
        self.budget = beside.budget if beside else CardBudget(clock)
        self.ts = listener.say("request")
        self.updater = CardUpdater(
            slack, clock, self.budget, ThreadKey(listener.channel, self.ts), lambda: True
        )
        self.message = self.updater.begin(
            (listener.requester, listener.slack.team_id), StoredTurn((self.ts,), 0)
        )
        self._wait_until = listener.slack.wait_until
        self._wait_until(lambda: cards(listener, self.ts))

    def step(self, name, complete=True):
        events = [Started(Call(name, "terminal", {"command": name})), Completed(name, False)]
        for event in events[: 1 + complete]:
            self.message.card = card.advance(
                self.message.card, event, partial(titles.title_of, work_folder="/work", mask=str)
            )

    def end(self):
        self.message.card = card.end(self.message.card, "Done")
        self._wait_until(lambda: self.updater.is_clean, 90)


def test_each_call_is_a_task_and_the_last_state_sums_up(listener, slack, model):
    """https://github.com/openclaw/openclaw/pull/125168"""
    ts = listener.ask()
    path = (
        f"{listener.assemble().backend.work_folder(ThreadKey(listener.channel, ts), None)}/login.py"
    )
    model.script = steps(
        Reply(
            "my private reasoning",
            [
                ToolCall(
                    "file_editor", command="create", path=path, file_text="x", security_risk="LOW"
                )
            ],
        ),
        run(f"grep {slack.bot_token} {path}"),
        listener.once_a_card_is_open("Done."),
    )
    listener.tick()
    [shown] = cards(listener, ts)
    title, tasks = plan(shown)
    assert tasks == [("Create login.py", "complete"), ("Run grep [secret] login.py", "complete")]
    assert title.startswith("Done · 2 steps · ")
    assert title.endswith("under $0.01")
    assert "reasoning" not in str(shown)
    assert {task["details"] + task["output"] for task in shown["blocks"][0]["tasks"]} == {""}
    assert (slack.open_streams(), listener.answers(ts)) == ([], ["Done."])


def test_card_appears_before_the_sdk_has_loaded(listener, slack):
    ts = listener.ask()
    tick = listener.spawn()
    slack.wait_until(slack.open_streams)
    assert "host_ready" not in listener.log
    assert tick.wait(120) == 0
    assert [each["text"] for each in listener.posts(ts)] == ["The answer."]  # No tool, so no card.


@pytest.mark.parametrize(
    ("last", "reply", "word"),
    [
        (Reply("no", status=401), "", "Failed"),
        (run("true", "HIGH"), "", "So far"),
        (run("sleep 600"), "!stop", "Stopped"),
    ],
)
def test_no_task_is_left_open(listener, slack, model, last, reply, word):
    model.script = steps(run("true"), listener.once_a_card_is_open(last))
    ts = listener.ask()
    with listener.listening():
        if reply:
            slack.wait_until(lambda: "Run sleep 600" in str(cards(listener, ts)))
            listener.reply(ts, reply)
        listener.wait_for_answers(ts)
    title, tasks = plan(*cards(listener, ts))
    assert title.startswith(word)
    assert {status for _, status in tasks} <= {"complete", "error"}
    assert slack.open_streams() == []


@pytest.mark.parametrize("why", ["refused", "setting", "bot"])
def test_placeholder_stands_in_for_a_stream(listener, slack, model, why):
    """https://github.com/paradigmxyz/centaur/issues/1601"""
    model.script = steps(run("true"), listener.once_a_card_is_open("Done."))
    slack.streams_enabled = why != "refused"
    ts = slack.say(listener.channel, None, listener.mention) if why == "bot" else listener.ask()
    listener.tick(
        SLACK_ALLOWED_BOTS="B0CLASSIC", SLACK_PROGRESS="text" if why == "setting" else "cards"
    )
    [shown] = cards(listener, ts)
    assert shown["text"].startswith("**Done · 1 step")
    assert shown["text"].endswith("✓ `Run true`")
    assert len(listener.calls("chat.startStream")) == (why == "refused")


@pytest.mark.parametrize("method", ["chat.startStream", "chat.appendStream", "chat.stopStream"])
@pytest.mark.parametrize("fault", ["drop_after", "503", "msg_too_long"])
def test_card_fault_leaves_one_answer_and_no_open_stream(listener, slack, model, method, fault):
    model.script = steps(run("sleep 0.3"), "Done.")
    slack.fail(method, fault)
    ts = listener.ask()
    assert listener.tick() == []
    assert (listener.answers(ts), slack.open_streams()) == (["Done."], [])
    assert len(cards(listener, ts)) <= 1


def test_slow_card_does_not_delay_the_answer(listener, slack, model):
    model.script = steps(run("true"), "Done.")
    ts = listener.ask()
    answered_first = []

    def hang(phase, method, args):
        if (phase, method) == ("before", "chat.startStream"):
            answered_first.append(listener.wait_for_answers(ts, timeout_seconds=15))

    slack.hooks.append(hang)
    listener.tick()
    assert answered_first == [["Done."]]


def test_orphaned_card_is_closed_by_the_next_tick(listener, slack):
    ts = listener.ask()
    tick = listener.spawn(SLACK_LEASE_SECONDS="1")
    slack.wait_until(slack.open_streams)
    tick.kill()
    listener.reply(ts, "Another program's post.", user=slack.bot_user_id)
    slack.wait_until(
        lambda: not any(map(listener.ledger.leases.is_held, listener.ledger.leases.names()))
    )
    listener.tick()
    assert slack.open_streams() == []
    left = [each["text"] for each in listener.posts(ts)]
    assert left == ["Another program's post.", "The answer."]


@pytest.mark.parametrize("closes", ["on time", "early"])
def test_stream_rolls_over_into_one_message(listener, slack, closes):
    """https://github.com/vercel/chat/issues/637"""
    turn = Turn(listener)
    turn.step("long", complete=False)
    slack.wait_until(lambda: "Run long" in str(cards(listener, turn.ts)))
    [first] = slack.open_streams()
    if closes == "early":
        slack.stream_lifetime_seconds = 100
    slack.clock_offset_seconds = 280 if closes == "on time" else 101
    turn.parts.clock._start += slack.clock_offset_seconds
    turn.step("next")
    slack.wait_until(lambda: slack.open_streams() not in ([], [first]))
    turn.end()
    assert plan(*cards(listener, turn.ts)) == (
        "Done",
        [("Run long", "error"), ("Run next", "complete")],
    )
    assert any(call.error for call in slack.calls) == (closes == "early")


def test_eight_turns_of_200_calls_get_no_429_and_break_no_limit(listener, slack):
    slack.rate_limits = True
    first = Turn(listener)
    turns = [first, *(Turn(listener, first) for _ in range(7))]
    for n in range(200):
        for turn in turns:
            turn.step(f"step {n} " + "é" * 60)
        time.sleep(0.03)
    ending = [threading.Thread(target=turn.end) for turn in turns]
    for each in ending:
        each.start()
    for each in ending:
        each.join()
    assert [call.error for call in slack.calls if call.error] == []
    assert slack.open_streams() == []
    for turn in turns:
        [shown] = cards(listener, turn.ts)
        assert "Done" in str(shown)
        assert "step 199" in str(shown)


def test_card_that_was_open_when_the_bot_was_removed_goes_when_it_is_back(listener, slack, model):
    def leave(prompt):
        slack.wait_until(slack.open_streams)
        slack.set_member(listener.channel, False)
        return "Done."

    model.script = steps(run("true"), leave)
    slack.fail("chat.stopStream", "not_in_channel", times=None)
    ts = listener.ask()
    listener.tick()
    assert slack.open_streams()
    slack.heal()
    slack.set_member(listener.channel, True)
    listener.tick()
    assert (slack.open_streams(), listener.answers(ts)) == ([], ["Done."])
    assert listener.ledger.open_claims() == {}


def test_stream_that_keeps_failing_to_start_is_tried_once(listener, slack, model):
    model.script = steps(run("sleep 2"), "Done.")
    slack.fail("chat.startStream", "internal_error", times=None)
    ts = listener.ask()
    listener.tick()
    assert len(listener.calls("chat.startStream")) == 1
    assert cards(listener, ts)[0]["text"].startswith("**Done")


def test_card_says_when_the_model_is_being_tried_again():
    retrying = card.advance(card.Card(), Retrying(), str)
    assert retrying.title == card.RETRYING
    assert card.advance(retrying, Spent(Usage()), str) == card.Card()


def summarised(command, summary, risk="LOW"):
    return ToolCall("terminal", command=command, summary=summary, security_risk=risk)


@pytest.mark.parametrize("fault", [None, "drop_after"])
def test_title_is_the_summary_and_the_command_shows_once_as_its_detail(
    listener, slack, model, fault
):
    model.script = steps(
        run("sleep 0.5"), summarised("sleep 2; false", "Run the tests <!here>"), "Done."
    )

    def fail_the_detail(phase, method, args):
        if fault and phase == "before" and method == "chat.appendStream" and "details" in str(args):
            slack.fail(method, fault)

    slack.hooks.append(fail_the_detail)
    ts = listener.ask()
    listener.tick()
    [shown] = cards(listener, ts)
    task = shown["blocks"][0]["tasks"][-1]
    assert task["title"].startswith("Run the tests") and slack.pings == []
    assert (task["details"], task["status"]) == ("`sleep 2; false`", "error")


@pytest.mark.parametrize(
    ("command", "exit_code", "status"),
    [
        ("grep x file", 1, "complete"),
        ("cd src && git log | rg -n $(cat name) 2>/dev/null", 1, "complete"),
        ("git grep x; grep y z", 1, "complete"),
        ("git -C repository --no-pager grep x; /usr/bin/grep y z", 1, "complete"),
        ("git commit -m grep", 1, "error"),
        ("grep x missing", 2, "error"),
        ("pytest && grep x log", 1, "error"),
        ("grep x file | python check.py", 1, "error"),
        ("pytest -k grep", 1, "error"),
    ],
)
def test_only_a_search_that_finds_nothing_is_no_error(command, exit_code, status):
    shown, describe = card.Card(), partial(titles.title_of, work_folder="/work", mask=str)
    for event in (
        Started(Call("1", "terminal", {"command": command})),
        Completed("1", True, exit_code),
    ):
        shown = card.advance(shown, event, describe)
    assert shown.tasks[0].status == status


@pytest.mark.parametrize("progress", ["cards", "text"])
def test_turn_leaves_one_card_across_its_approvals(listener, model, progress):
    risky = [listener.once_a_card_is_open(run("echo 1", "HIGH")), run("echo 2", "HIGH")]
    model.script = steps(*[run(f"true {n}") for n in range(9)], *risky, "Done.")
    ts = listener.ask()
    for reply in ("!approve", "!deny", ""):
        listener.tick(SLACK_PROGRESS=progress)
        [shown] = cards(listener, ts)
        assert ("So far" if reply else "Done · 10 steps") in str(shown)
        if reply:
            listener.reply(ts, reply)
    assert "Run echo 1" in str(shown) and "earlier steps" in str(shown)


def test_stopped_wait_keeps_its_card_beside_the_next_turns(listener, model):
    model.script = steps(run("true"), listener.once_a_card_is_open(run("true", "HIGH")), "Done.")
    ts = listener.ask()
    for reply in ("!stop", "again", "!approve"):
        listener.tick()
        listener.reply(ts, reply)
    listener.tick()
    assert [plan(each)[0].split(" · ")[0] for each in cards(listener, ts)] == ["So far", "Done"]


def test_turn_leaves_one_card_across_a_crash(listener, slack, model):
    model.script = steps(run("true"), run("sleep 600"), "Done.")
    ts = listener.ask()
    tick = listener.spawn(SLACK_LEASE_SECONDS="1")
    slack.wait_until(lambda: "Run sleep 600" in str(cards(listener, ts)), 120)
    tick.kill()
    tick.wait()
    listener.tick()
    title, tasks = plan(*cards(listener, ts))
    assert title.startswith("Done · 2 steps")
    assert tasks == [("Run true", "complete"), ("Run sleep 600", "error")]
