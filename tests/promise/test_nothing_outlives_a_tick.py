"""The unmodified entry point, with an agent process of its own, under SIGKILL."""

import psutil

from slack_listener.simulator import steps
from slack_listener.threads import wording
from tests.support.listener import run
from tests.support.services import wait_until


def start(listener):
    listener.env["SLACK_PROGRESS"] = "cards"
    return listener.ask(), psutil.Process(listener.spawn().pid)


def kill_and_recover(listener, tick):
    """Returns the names of the processes that it had."""
    family = {each: each.name() for each in tick.children(recursive=True)}
    tick.kill()
    wait_until(lambda: all(map(has_ended, family)), "the tick's processes to end", 60)
    assert listener.tick() == []
    assert listener.slack.open_streams() == []
    return list(family.values())


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_agent_process_and_commands_die_with_the_tick(listener):
    command = "(setsid sleep 600 &); echo ran >> runs; sleep 600"
    listener.model.script = steps(run(command), "The answer.")
    ts, tick = start(listener)
    wait_until(
        lambda: [each.name() for each in tick.children(recursive=True)].count("sleep") == 2,
        "the command and the daemon that it starts",
    )

    assert len(kill_and_recover(listener, tick)) >= 5  # Agent, sandbox, shell and two sleeps.
    assert listener.answers(ts) == [f"{wording.INTERRUPTED}\n\nThe answer."]
    assert (listener.work(ts) / "runs").read_text() == "ran\n"


def test_agent_process_that_is_still_loading_ends_too(listener):
    ts, tick = start(listener)
    wait_until(tick.children, "the agent process")

    assert kill_and_recover(listener, tick)
    assert listener.answers(ts) == ["The answer."]
