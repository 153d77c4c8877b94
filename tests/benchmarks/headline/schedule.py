"""What a cron line gives: a real schedule, with a tick every minute.

A request changes what a listener does next, so each first request gets a workspace of its own.
They run side by side, timed so that no two load their agents at once.
"""

import random
import time
from collections import defaultdict
from functools import partial
from itertools import pairwise, product

from tests.benchmarks.processes import CRON_SECONDS, median_cost, under_cron
from tests.benchmarks.tables import seconds, side_by_side, spread
from tests.benchmarks.world import world

MODES = {
    "Polling one channel": {"channels": 1},
    "Socket Mode, 100 channels": {"channels": 100, "socket": True},
}
# Seconds after the first tick's start. The second tick starts at 60.
PHASES = {"within the minute": (5, 60), "as the next tick takes over": (60, 68)}
FIRST_REQUESTS = 5  # For each mode and phase.
APART_SECONDS = 7
MODEL_SECONDS = 3  # With a model that answered at once, the answer would pass for the sign.
RUN_SECONDS = 3 * CRON_SECONDS + 20


def cron():
    figures = defaultdict(list)
    works = [
        partial(work, mode, figures, 4 * n)
        for n, (work, mode) in enumerate(product((_quiet, _busy), MODES))
    ]
    for n, (_, phase, mode) in enumerate(product(range(FIRST_REQUESTS), PHASES, MODES)):
        works.append(partial(_first_request, mode, phase, figures, 68 + APART_SECONDS * n))
    yield "Under cron, with a model that takes 3 s", *MODES
    side_by_side(*works)
    rows = {f"First sign of a first request, {phase}": spread for phase in PHASES}
    rows |= {
        "Answer to a first request": spread,
        "First sign, with a request every 6 to 12 s": spread,
        "Answer, likewise": spread,
        "Longest gap in listening, quiet": lambda gaps: seconds(max(gaps)),
        "Longest gap in listening, busy": lambda gaps: seconds(max(gaps)),
        "A quiet minute's tick": lambda costs: str(median_cost(costs)),
        "Responses with HTTP 429": lambda counts: str(sum(counts)),
    }
    for row, show in rows.items():
        yield row, *(show(figures[row, mode]) for mode in MODES)


def _first_request(mode, phase, figures, ask_after_seconds):
    quiet_seconds = random.uniform(*PHASES[phase])
    time.sleep(ask_after_seconds - quiet_seconds)
    with world(**MODES[mode]) as listener, under_cron(listener):
        time.sleep(quiet_seconds)
        request = _ask(listener)
        figures[f"First sign of a first request, {phase}", mode].append(request.sign())
        figures["Answer to a first request", mode].append(request.answer())


def _quiet(mode, figures, delay_seconds):
    time.sleep(delay_seconds)
    with world(**MODES[mode]) as listener, under_cron(listener) as costs:
        figures["Longest gap in listening, quiet", mode].append(_longest_gap(listener))
        # The first tick is left out, as it makes the state and takes over from nobody.
        figures["A quiet minute's tick", mode] += costs[1:]
        figures["Responses with HTTP 429", mode].append(_refusals(listener))


def _busy(mode, figures, delay_seconds):
    def ask_all_along():
        until, requests = time.time() + RUN_SECONDS - 12, []
        while time.time() < until:
            time.sleep(random.uniform(6, 12))
            requests.append(_ask(listener))
        return requests

    time.sleep(delay_seconds)
    with world(**MODES[mode]) as listener, under_cron(listener):
        gap, requests = side_by_side(partial(_longest_gap, listener), ask_all_along)
        figures["Longest gap in listening, busy", mode].append(gap)
        for request in requests:
            figures["First sign, with a request every 6 to 12 s", mode].append(request.sign())
            figures["Answer, likewise", mode].append(request.answer())
        figures["Responses with HTTP 429", mode].append(_refusals(listener))


def _ask(listener):
    return listener.request(channel=random.choice(listener.channels), model_seconds=MODEL_SECONDS)


def _longest_gap(listener):
    """Watch for the whole run: the longest time without an open socket, or else without a read."""
    started, slack = time.time(), listener.slack
    if "SLACK_APP_TOKEN" not in listener.env:
        time.sleep(RUN_SECONDS)
        reads = [call.at for call in listener.calls("conversations.history") if not call.error]
        return max(later - earlier for earlier, later in pairwise([*sorted(reads), time.time()]))
    listener.wait_for_socket()
    longest, open_at = 0, time.time()
    while (now := time.time()) < started + RUN_SECONDS:
        if slack.socket_count:
            open_at = now
        longest = max(longest, now - open_at)
        time.sleep(0.02)
    return longest


def _refusals(listener):
    return sum(call.status == 429 for call in listener.slack.calls)
