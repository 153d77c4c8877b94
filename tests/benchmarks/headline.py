"""The figures that a person feels."""

import random
import sys
import time
from pathlib import Path
from statistics import median

from slack_listener.simulator import steps
from tests.benchmarks.world import (
    RUN_SH,
    cost,
    first_call_at,
    median_cost,
    print_table,
    running,
    tree_megabytes,
    world,
)
from tests.support.listener import run

BASELINE = [sys.executable, Path(__file__).with_name("baseline.py")]


def idle(channels, command):
    # Without rate limits, as these ticks come seconds apart and not a minute.
    with world(channels, limits=False) as listener:
        for channel in listener.channels:
            for n in range(20):
                listener.say(f"chatter {n}", channel=channel, age_seconds=3600 - n)
        cost(listener, command)
        return median_cost(cost(listener, command) for _ in range(31))


def answer_all(listener, asked, since):
    return max(first_call_at(listener, "chat.postMessage", thread_ts=ts) for ts in asked) - since


def cold(requests, model_seconds, command):
    with world(requests) as listener:
        listener.model.delay_seconds = model_seconds
        cost(listener, command)
        asked = [listener.ask(channel=channel) for channel in listener.channels]
        started = time.time()
        with running(listener, command):
            return answer_all(listener, asked, started)


def warm(channels, socket):
    """Median seconds from a trigger to its reaction, and to its answer."""
    with world(channels) as listener:
        settings = {"SLACK_REPLY_MODE": "thread+reaction"}
        settings |= {"SLACK_APP_TOKEN": listener.slack.app_token} if socket else {}
        first, reactions, answers = listener.ask(), [], []
        with running(listener, **settings):
            answer_all(listener, [first], 0)
            for _ in range(31):
                time.sleep(random.uniform(1.5, 4))  # So that triggers fall anywhere between polls.
                ts, asked_at = listener.ask(), time.time()
                reactions.append(first_call_at(listener, "reactions.add", timestamp=ts) - asked_at)
                answers.append(answer_all(listener, [ts], asked_at))
        return median(reactions), median(answers)


def eight_warm(channels):
    """Seconds for eight requests over these channels, and MB for each further running turn."""
    with world(channels) as listener:
        listener.env |= {"SLACK_APP_TOKEN": listener.slack.app_token} if channels > 1 else {}
        first, model = listener.ask(), listener.model
        with running(listener) as tick:
            answer_all(listener, [first], 0)
            time.sleep(6)
            model.delay_seconds, started = 5, time.time()
            asked = [listener.ask(channel=listener.channels[n % channels]) for n in range(8)]
            seconds = answer_all(listener, asked, started)
            model.delay_seconds, model.script, sizes = 0, steps(run("touch busy; sleep 60")), []
            for count in (1, 7):
                for ts in [listener.ask() for _ in range(count)]:
                    listener.slack.wait_until((listener.work(ts) / "busy").exists, 60)
                sizes.append(tree_megabytes(tick))
        return seconds, (sizes[1] - sizes[0]) / 7


def reflexes(channels=1):
    """The worst of five: seconds for a step to show on the card, and for `!stop` to be answered."""
    with world(channels) as listener:
        listener.model.script = steps(run("touch busy"), run("sleep 60"))
        lags, stops, ts = [], [], listener.ask()
        with running(listener):
            for _ in range(5):
                listener.slack.wait_until((listener.work(ts) / "busy").exists, 60)
                began = time.time()
                listener.slack.wait_until(lambda ts=ts: "sleep 60" in str(listener.posts(ts)))
                lags.append(time.time() - began)
                time.sleep(random.uniform(0, 2))
                listener.reply(ts, "!stop")
                stops.append(answer_all(listener, [ts], time.time()))
                ts = listener.ask()
        return max(lags), max(stops)


def rows():
    ours, theirs = idle(20, RUN_SH), idle(20, BASELINE)
    yield "Idle tick, 20 channels", f"{ours.seconds:.2f} s", f"{theirs.seconds:.2f} s", "0.5 s"
    both = (idle(1, each) for each in (RUN_SH, BASELINE))
    shown = [
        f"{each.seconds:.2f} s, {each.cpu_seconds:.2f} CPU-s, {each.megabytes:.0f} MB"
        for each in both
    ]
    yield "Idle tick, 1 channel", *shown, "0.3 s, under 50 MB"
    for name, channels, socket, targets in (
        ("polling 1 channel", 1, False, ("1.0 s", "2 s")),
        ("polling 20 channels", 20, False, ("1.0 s", "2 s")),
        ("Socket Mode", 20, True, ("0.25 s", "1 s")),
    ):
        reaction, answer = warm(channels, socket)
        yield f"Trigger to reaction, {name}", f"{reaction:.2f} s", "none", targets[0]
        yield f"Trigger to answer, warm, {name}", f"{answer:.2f} s", "never warm", targets[1]
    ours, theirs = (median(cold(1, 0, each) for _ in range(3)) for each in (RUN_SH, BASELINE))
    yield "Tick start to answer, cold", f"{ours:.1f} s", f"{theirs:.1f} s", "6 s"
    ours, theirs = (cold(8, 5, each) for each in (RUN_SH, BASELINE))
    yield "Eight requests of 5 s, cold", f"{ours:.1f} s", f"{theirs:.1f} s", "14 s"
    for name, channels in (("polling one channel", 1), ("eight channels, Socket Mode", 8)):
        seconds, megabytes = eight_warm(channels)
        yield f"Eight requests of 5 s, warm, {name}", f"{seconds:.1f} s", "never warm", "8 s"
    yield "Memory per further running turn", f"{megabytes:.0f} MB", "one at a time", "60 MB"
    lag, stop = reflexes()
    yield "Step to card, worst of five", f"{lag:.1f} s", "none", "2 s"
    yield "`!stop` to its answer, worst of five", f"{stop:.1f} s", "none", "3 s"


def main(arguments):
    print_table(("Figure", "slack-listener", "Serial poller", "Target"), rows())
    return 0
