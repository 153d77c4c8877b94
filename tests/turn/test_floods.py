"""Nobody waits behind someone else's flood. These assert order; the benchmarks have the times."""

import threading
import time

import pytest

from slack_listener.commands.help import OPENING
from slack_listener.sources.intake import Intake
from slack_listener.threads import wording
from tests.support.listener import marker
from tests.support.stand_in import answered


@pytest.fixture
def held(model):
    """The model answers a request that says `slow` only once this is set."""
    release = threading.Event()
    model.script = lambda prompt: (
        "Done." if "slow" not in prompt.last_user or release.wait(100) else ""
    )
    yield release
    release.set()


def notices(listener, ts):
    return [each["text"] for each in listener.posts(ts) if marker(each).startswith("wait:")]


@pytest.mark.parametrize("where", ["the same channel", "another"])
def test_other_person_is_answered_while_a_flood_fills_its_share(listener, slack, held, where):
    other = slack.add_channel("other") if where == "another" else listener.channel
    flood = [listener.ask("slow") for _ in range(150)]
    with listener.listening(SLACK_CHANNEL_IDS=other, AGENT_MAX_PARALLEL="4"):
        slack.wait_until(lambda: len(listener.model.prompts) == 3)
        ts = listener.ask(user=slack.add_user("colleague"), channel=other)
        assert listener.wait_for_answers(ts, channel=other) == ["Done."]
        assert not any("Done." in listener.answers(each) for each in flood)
        held.set()


def test_flood_of_commands_holds_up_nobody_else(listener, slack):
    flood = [listener.ask("!help") for _ in range(120)]
    with listener.listening():
        listener.wait_for_answers(flood[0])
        ts = listener.ask("!help", user=slack.add_user("colleague"))
        [answer] = listener.wait_for_answers(ts)
        assert answer.startswith(OPENING)
        assert sum(bool(listener.answers(each)) for each in flood) < 40


def test_waiting_request_says_so_until_it_starts_and_commands_do_not_wait(
    listener, slack, held, store
):
    with listener.listening(AGENT_MAX_PARALLEL="1"):
        running = listener.ask("slow")
        slack.wait_until(lambda: listener.model.prompts)
        waiting, stopped = listener.ask(), listener.ask()
        slack.wait_until(lambda: notices(listener, waiting) and notices(listener, stopped))
        assert notices(listener, waiting) == [wording.WAITING]
        listener.reply(stopped, "!stop")
        assert listener.wait_for_answers(stopped) == [wording.STOPPED]
        held.set()
        slack.wait_until(lambda: not listener.ledger.open_claims())
    assert [
        [each["text"] for each in listener.posts(ts)] for ts in (running, waiting, stopped)
    ] == [["Done."], ["Done."], [wording.STOPPED]]


def test_flood_of_commands_in_a_thread_does_not_hold_up_its_answer(listener, slack, held):
    with listener.listening():
        ts = listener.ask("slow")
        slack.wait_until(lambda: listener.model.prompts)
        for _ in range(120):
            listener.reply(ts, "!help")
        slack.wait_until(lambda: len(listener.record(ts).deliveries) > 60)
        held.set()
        slack.wait_until(lambda: "Done." in listener.answers(ts))
        assert len(listener.answers(ts)) < 60


def test_inherited_flood_leaves_reads_for_other_people(listener, slack, stand_in):
    colleague = slack.add_user("colleague")
    ts = listener.ask(user=colleague)
    listener.tick()
    flood = [listener.ask() for _ in range(100)]
    dead = listener.assemble()
    intake = Intake(dead.slack, dead.ledger, dead.clock, dead.names.settings_for)
    for message in dead.slack.reader.history_page(listener.channel, 0).messages:
        intake.offer(message)
    slack.clock_offset_seconds = 5

    def checks():
        reads = (each.args for each in listener.calls("conversations.replies"))
        return sum(each["ts"] in flood and each["oldest"] == each["ts"] for each in reads)

    with listener.listening(SLACK_READS_PER_MINUTE="20", SLACK_APP_TOKEN=slack.app_token):
        slack.wait_until(lambda: checks() >= 5 and slack.socket_count)
        follow_up = listener.ask("and?", thread_ts=ts, user=colleague)
        assert follow_up in answered(listener.wait_for_answers(ts, 2, timeout_seconds=40)[-1])
        assert checks() <= 10


def test_tick_that_makes_way_does_not_keep_trying_a_waiting_thread(listener, slack, stand_in):
    stand_in.seconds = 100
    listener.ask()
    waiting = listener.ask()
    with listener.listening(AGENT_MAX_PARALLEL="1") as parts:
        slack.wait_until(lambda: listener.calls("chat.postMessage"))
        holds, hold = [], parts.ledger.hold
        parts.ledger.hold = lambda key: holds.append(key) or hold(key)
        parts.shutdown.begin(1000)
        time.sleep(2)
        assert len(holds) < 5
    assert not listener.answers(waiting)
