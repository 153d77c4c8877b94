"""One tick after another under cron, and a tick that must make way."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slack_listener.simulator import steps
from slack_listener.simulator.loopback import HttpResponse
from slack_listener.tick import life, loop
from slack_listener.tick.roles import LISTEN
from tests.support.listener import ROOT, run


def is_listening(listener):
    return listener.ledger.leases.is_held(LISTEN)


@pytest.fixture
def by_default(listener, monkeypatch):
    """Start a tick with default settings, which listens for so many seconds in place of 65."""
    monkeypatch.setattr(loop, "LINGER_SECONDS", 0)
    started = []

    def start(seconds, **settings):
        monkeypatch.setattr(life, "LISTEN_SECONDS", seconds)
        parts = listener.assemble(SLACK_LISTEN_SECONDS="", **settings)
        started.append(parts)
        ticking = pool.submit(listener.run, parts)
        time.sleep(0.2)  # It has read LISTEN_SECONDS by then.
        return ticking

    with ThreadPoolExecutor(4) as pool:
        yield start
        for parts in started:
            parts.shutdown.begin(2)


def test_quiet_tick_listens_ends_by_itself_and_the_next_takes_over(listener, slack, by_default):
    first = by_default(3)
    slack.wait_until(lambda: len(listener.calls("conversations.history")) >= 2)
    by_default(600)
    assert first.result(30) == []
    assert listener.wait_for_answers(listener.ask()) == ["The answer."]


def test_socket_and_buttons_stay_through_a_hand_over(listener, slack, model, by_default):
    model.script = steps(run("true", "HIGH"), "Done.")
    ts = listener.ask()
    listener.tick()
    first = by_default(4, SLACK_APP_TOKEN=slack.app_token)
    slack.wait_until(lambda: slack.socket_count and listener.record(ts).approval.has_buttons)
    by_default(600, SLACK_APP_TOKEN=slack.app_token)
    first.result(30)
    slack.wait_until(
        lambda: len(listener.calls("apps.connections.open")) == 2 and slack.socket_count == 1
    )
    assert len(listener.calls("chat.update")) == 1
    slack.click(listener.channel, listener.posts(ts)[0]["ts"], listener.requester, "approve")
    assert listener.wait_for_answers(ts, 2)[1] == "Done."
    assert "socket_shared" not in listener.log


def test_standing_by_tick_takes_over_from_a_killed_one_without_waiting_out_its_lease(
    listener, slack, model, by_default
):
    asked = threading.Event()
    model.script = lambda _: "The answer." if asked.is_set() else asked.set() or time.sleep(20)
    listener.env["SLACK_LEASE_SECONDS"] = "3600"
    ts = listener.ask()
    doomed = listener.spawn(SLACK_LISTEN_SECONDS="")
    assert asked.wait(90)
    by_default(600)
    doomed.kill()
    assert listener.wait_for_answers(ts) == ["The answer."]


def test_frozen_tick_is_not_taken_for_dead(listener, slack):
    frozen = listener.spawn(SLACK_LISTEN_SECONDS="600", SLACK_LEASE_SECONDS="3600")
    slack.wait_until(lambda: is_listening(listener))
    frozen.send_signal(signal.SIGSTOP)
    assert listener.assemble().ledger.leases.is_held(LISTEN)
    frozen.kill()
    frozen.wait()
    assert not listener.assemble().ledger.leases.is_held(LISTEN)


def test_tick_makes_way_after_an_upgrade_of_its_files(listener, slack, tmp_path):
    copy = shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    command = [sys.executable, copy / "agent_poll.py"]
    with subprocess.Popen(command, env=listener.env | {"SLACK_LISTEN_SECONDS": "600"}) as tick:
        try:
            slack.wait_until(lambda: is_listening(listener))
            (copy / "slack_listener" / "turn" / "driver.py").write_text("")
            assert tick.wait(30) == 0
        finally:
            tick.kill()
    assert "making_way" in listener.log


def test_sigterm_ends_a_tick_whose_calls_all_hang(listener, slack):
    tick = listener.spawn(SLACK_LISTEN_SECONDS="600")
    ts = listener.ask("!help")
    listener.wait_for_answers(ts)
    slack.fail("chat.postMessage", HttpResponse(200, b" " * 1000, seconds_per_byte=1), times=None)
    second = listener.reply(ts, f"{listener.mention} !help")
    slack.wait_until(
        lambda: any(x.tried_at for x in listener.record(ts).deliveries if second in x.marker)
    )
    tick.terminate()
    assert tick.wait(18) == 0  # The call's own deadline is 20 s.


def test_clock_that_steps_back_stops_neither_reads_nor_a_command(listener, slack, model):
    step_seconds = 0
    listener.local_time = lambda: time.time() + step_seconds
    model.script = steps(run("touch begun; sleep 3; echo ended-$((6 * 7))"), lambda p: p.results[0])
    ts = listener.ask()
    with listener.listening():
        slack.wait_until((listener.work(ts) / "begun").exists, 60)
        step_seconds = slack.clock_offset_seconds = -600
        assert "ended-42" in listener.wait_for_answers(ts)[0]
        assert listener.wait_for_answers(listener.ask("!status")) == ["Idle."]


def test_clock_that_steps_back_does_not_lengthen_a_rate_limit(listener, slack, stand_in):
    slack.fail("conversations.history", "429")
    listener.tick()
    listener.local_time = lambda: slack.now() - 600
    ts = listener.ask()
    listener.tick()
    assert len(listener.answers(ts)) == 1


def test_listen_loads_the_agent_before_any_request(listener, slack):
    listener.spawn("listen")
    slack.wait_until(
        lambda: (listener.state_dir / "listener.log").exists() and "host_ready" in listener.log, 90
    )


def test_at_a_terminal_it_says_what_it_waits_for(listener):
    ours, terminal = pty.openpty()
    command = [sys.executable, ROOT / "scripts" / "agent_poll.py"]
    with (
        os.fdopen(ours, "rb", buffering=0) as screen,
        subprocess.Popen(
            command, env=listener.env | {"SLACK_LISTEN_SECONDS": ""}, stderr=terminal
        ) as tick,
    ):
        os.close(terminal)
        said = screen.readline()
        tick.kill()
    assert said.startswith(b"Listening for 65 s")
