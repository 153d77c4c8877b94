"""Nobody waits behind someone else's flood. These assert order; the benchmarks have the times."""

import threading

import pytest

from slack_listener.commands.table import help_text
from slack_listener.threads import wording
from tests.support.listener import marker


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
        assert listener.wait_for_answers(ts) == [help_text()]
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
