"""A plain turn: how long it takes, warm and cold, and the calls that it makes."""

import random
import time
from collections import Counter
from functools import partial
from statistics import median

from slack_listener.schedules.schedule import MOST_IN_CHANNEL, Schedule, identify
from slack_listener.schedules.store import Schedules
from slack_listener.times import DAY_SECONDS
from tests.benchmarks.processes import LISTEN, TICK, cost, median_cost, running
from tests.benchmarks.tables import seconds, side_by_side, spread, tally
from tests.benchmarks.world import world
from tests.support.kv_proxy import kv_proxy
from tests.support.runner import automation_service

SCANS, WARM_TURNS, COLD_STARTS, COUNTED_TURNS = 11, 13, 3, 7
WINDOW_SECONDS = 2.5
SCHEDULES = 1000


def scan():
    yield "One scan, with nothing to do", "Measured"
    for channels in (1, 20):
        # The rate limits are off, as these ticks come seconds apart and not a minute.
        with world(channels, limits=False) as listener:
            for channel in listener.channels:
                for n in range(20):
                    listener.say(f"chatter {n}", channel=channel, age_seconds=3600 - n)
            cost(listener)
            spent = median_cost(cost(listener) for _ in range(SCANS))
        yield "1 channel" if channels == 1 else f"{channels} channels", str(spent)
    with world(SCHEDULES // MOST_IN_CHANNEL, limits=False) as listener:
        channels = f"{len(listener.channels)} channels"
        cost(listener)
        yield channels, str(median_cost(cost(listener) for _ in range(SCANS)))
        _set_schedules(listener)
        spent = median_cost(cost(listener) for _ in range(SCANS))
        yield f"{channels}, with {SCHEDULES:,} schedules that are not due", str(spent)


def _set_schedules(listener):
    store, tomorrow = Schedules(listener.ledger.records), int(time.time() + DAY_SECONDS)
    for n, channel in enumerate(listener.channels * MOST_IN_CHANNEL):
        schedule = Schedule(identify(n), channel, "sum up", "UTC", "@daily", listener.requester)
        store.add(schedule, tomorrow + n)
    assert len(store.entries()) == SCHEDULES


def warm():
    cases = {
        "Polling one channel": {"channels": 1},
        "Polling 20 channels, in an active one": {"channels": 20},
        "Socket Mode": {"channels": 20, "socket": True},
        "Socket Mode, over TLS": {"channels": 20, "socket": True, "tls": True},
    }
    yield "Warm answer", "Measured"
    works = (partial(_warm_answers, 3 * n, **case) for n, case in enumerate(cases.values()))
    *answers, elsewhere = side_by_side(*works, _in_quiet_channels)
    yield from zip(cases, map(spread, answers), strict=True)
    yield "Polling five channels, in a quiet one beside an active one", spread(elsewhere)
    with world(8, socket=True) as listener, running(listener, LISTEN):
        listener.request().answer()
        time.sleep(2)
        yield "Eight requests of 5 s, in eight channels, Socket Mode", seconds(eight(listener))


def _warm_answers(delay_seconds, **case):
    time.sleep(delay_seconds)  # This keeps the agents from loading at the same time.
    with world(**case) as listener, running(listener, LISTEN):
        listener.request().answer()
        time.sleep(12 - delay_seconds)
        times = []
        for _ in range(WARM_TURNS):
            times.append(listener.request().answer())
            time.sleep(random.uniform(1.2, 2.5))  # Requests then fall anywhere between two reads.
        return times


def _in_quiet_channels():
    with world(5) as listener, running(listener, LISTEN):
        listener.request().answer()
        requests = []
        for channel in listener.channels[1:]:
            time.sleep(random.uniform(5, 10))
            requests.append(listener.request(channel=channel))
        return [request.answer() for request in requests]


def eight(listener):
    """Seconds from the first of eight slow requests to the last answer."""
    asked = [listener.request(channel=each, model_seconds=5) for each in listener.channels[:8]]
    return max(request.answer(since=asked[0].at) for request in asked)


def cold():
    yield "Cold answer", "Measured"
    starts = range(COLD_STARTS)
    yield "From a tick's start, with the request waiting", spread(_waiting() for _ in starts)
    yield "Asked 3 s after `listen` starts, Socket Mode", spread(_soon_after() for _ in starts)


def _waiting():
    with world() as listener:
        cost(listener)
        request, started = listener.request(), time.time()
        with running(listener, TICK):
            return request.answer(since=started)


def _soon_after():
    with world(socket=True) as listener:
        cost(listener)
        with running(listener, LISTEN):
            time.sleep(3)
            return listener.request().answer()


def calls():
    """The store is the real runner's, behind a proxy that notes each HTTP call."""
    noted = []

    def note(phase, operation, key):
        if phase == "before":
            noted.append((time.time(), "list" if "?limit=" in key else operation))

    yield "A plain turn, by Socket Mode", "Measured"
    with (
        world(socket=True) as listener,
        automation_service(listener.folder / "runner") as runner,
        kv_proxy(*runner.new_kv(), note) as through_proxy,
        running(listener, LISTEN, **through_proxy),
    ):
        listener.request().answer()
        time.sleep(WINDOW_SECONDS)
        turns = [_counted_turn(listener, noted) for _ in range(COUNTED_TURNS)]
    requests, store_calls = zip(*turns, strict=True)
    yield "Slack calls", tally(median_slack_calls(requests))
    yield "Store calls, on the runner's KV", tally(_middle(store_calls))
    yield "Answer, on the runner's KV", seconds(median(each.answer() for each in requests))


def _counted_turn(listener, noted):
    """The store's calls during a turn, less those in as long a quiet time right after it."""
    request = listener.request()
    request.answer()
    time.sleep(WINDOW_SECONDS / 2)
    ended = time.time()
    time.sleep(ended - request.at)
    counts = Counter(name for at, name in noted if request.at <= at < ended)
    counts.subtract(name for at, name in noted if at >= ended)
    return request, counts


def median_slack_calls(requests):
    return _middle(Counter(each.slack_calls(within_seconds=1.5)) for each in requests)


def _middle(counters):
    ordered = sorted(counters, key=Counter.total)
    return ordered[len(ordered) // 2]
