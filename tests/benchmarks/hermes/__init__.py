"""slack-listener beside Hermes (hermes-agent), on the same simulated Slack and scripted model."""

import json
import os
import socket
import sys
import time
from contextlib import contextmanager
from functools import wraps
from itertools import pairwise, takewhile
from statistics import median

from tests.benchmarks.headline.answers import eight, median_slack_calls
from tests.benchmarks.hermes import peer
from tests.benchmarks.processes import LISTEN, family_megabytes, killed, running
from tests.benchmarks.tables import run_parts, seconds, spread, tally
from tests.benchmarks.world import world

PRODUCTS = ("slack-listener", "Hermes")
COLD_STARTS, WARM_TURNS, STEPS = 3, 9, 20
REST_SECONDS = 2

other_hosts = set()


def main(arguments):
    peer.install()
    if arguments == ["install"]:
        return 0
    if [name for _, name in socket.if_nameindex()] != ["lo"] and "ONLY_LOOPBACK" not in os.environ:
        # Start again in a network of its own, from which Hermes can reach nothing else.
        apart = ["--dev-bind", "/", "/", "--unshare-net", "--setenv", "ONLY_LOOPBACK", "1"]
        os.execvp("bwrap", ["bwrap", "--die-with-parent", *apart, *sys.orig_argv])
    exit_code = run_parts(map(_compared, (first, warm, tls, work, kill)), arguments)
    print(f"\n{peer.notes()}")
    print(f"Other hosts that Hermes looked up: {', '.join(sorted(other_hosts)) or 'none'}.")
    return exit_code


def _compared(measure):
    """A part that measures each product in turn, and shows them in two columns."""

    @wraps(measure)
    def part():
        yield "Figure", *PRODUCTS
        ours, theirs = (dict(measure(product)) for product in PRODUCTS)
        for row, figure in ours.items():
            yield row, figure, theirs[row]

    return part


@contextmanager
def _installed(product, tls=False):
    """A workspace of its own, so that neither spends the other's rate limits."""
    with world(8, socket=True, tls=tls, model_type=peer.StreamingModel) as scene:
        scene.colleague = scene.slack.add_user("colleague")
        people = (scene.requester, scene.colleague)
        scene.start_command = peer.set_up(scene, people) if product == "Hermes" else LISTEN
        try:
            yield scene
        finally:
            other_hosts.update(peer.hosts_looked_up(scene))


@contextmanager
def _warmed(product, tls=False):
    with _installed(product, tls) as scene, running(scene, scene.start_command) as process:
        scene.wait_for_socket()
        time.sleep(3)
        scene.request().answer()
        time.sleep(REST_SECONDS)
        yield scene, process


def first(product):
    """The 3 s count from the socket's opening, as Hermes would miss an earlier request."""
    openings, answers, sizes = [], [], []
    with _installed(product) as scene:
        for _ in range(COLD_STARTS):
            scene.slack.wait_until(lambda: not scene.slack.socket_count)
            started = time.time()
            with running(scene, scene.start_command) as process:
                scene.wait_for_socket()
                openings.append(time.time() - started)
                time.sleep(3)
                answers.append(scene.request().answer())
                time.sleep(REST_SECONDS)
                sizes.append(family_megabytes(process))
    yield "From its start to an open socket", spread(openings)
    yield "First answer, asked 3 s after that", spread(answers)
    yield "Memory, idle after that answer", f"{median(sizes):.0f} MB"


def warm(product):
    with _warmed(product) as (scene, _):
        requests = _plain_turns(scene)
        yield "Warm answer", spread(each.answer() for each in requests)
        yield "Slack calls for a plain turn", tally(median_slack_calls(requests))
        yield "Eight requests of 5 s, in eight channels", seconds(eight(scene))
        elsewhere = scene.request(channel=scene.channels[1], user=scene.colleague)
        elsewhere.answer()
    fixed = _fixed_prompt(requests[0])
    yield "Fixed prompt: tools and system text", f"{len(fixed):,} characters"
    others = {"in the same channel": requests[-1], "of another channel and person": elsewhere}
    for place, other in others.items():
        alike = _leading_share(fixed, _fixed_prompt(other))
        yield f"Share of it alike in a second thread {place}", f"{alike:.0%}"


def tls(product):
    with _warmed(product, tls=True) as (scene, _):
        before = scene.slack.connections_opened
        yield "Warm answer over TLS", spread(each.answer() for each in _plain_turns(scene))
        opened = (scene.slack.connections_opened - before) / WARM_TURNS
        yield "New connections to Slack, per turn", f"{opened:.1f}"


def _first_step_seconds(scene, channel):
    request = scene.request("true", channel=channel)
    request.answer()
    time.sleep(0.5)
    return request.prompted_at[1] - request.prompted_at[0]


def work(product):
    with _warmed(product) as (scene, process):
        request = scene.request(*(f"echo step-$(({n}))" for n in range(STEPS + 1)))
        request.answer()
        results = request.prompts[STEPS + 1].results
        assert all(f"step-{n}" in result for n, result in enumerate(results)), results
        times = request.prompted_at[: STEPS + 2]  # Hermes goes on to review a long turn.
        later = [after - before for before, after in pairwise(times[1:])]
        time.sleep(REST_SECONDS)
        first = [_first_step_seconds(scene, each) for each in scene.channels]
        yield "A turn's first step: a command and a model call", f"{median(first) * 1000:.0f} ms"
        yield "Each later step", f"{median(later) * 1000:.0f} ms"
        busy = {
            each: scene.request(f"touch {each}; sleep 60", channel=each) for each in scene.channels
        }
        for name, request in busy.items():
            request.wait_for_file(name)
        time.sleep(1)
        yield "Memory, with eight turns in a command", f"{family_megabytes(process):.0f} MB"


def kill(product):
    with _warmed(product) as (scene, process):
        request = scene.request("touch busy; sleep 120")
        request.wait_for_file("busy")
        time.sleep(1)
        with killed(process):
            started = time.time()
            with running(scene, scene.start_command):
                taken = seconds(request.answer(since=started))
    yield "After `kill -9` during a command: from the restart to the answer", taken


def _plain_turns(scene):
    requests = []
    for _ in range(WARM_TURNS):
        requests.append(scene.request())
        requests[-1].answer()
        time.sleep(REST_SECONDS)
    return requests


def _fixed_prompt(request):
    """The tools come first, as they do in providers' caches."""
    prompt = request.prompts[0]
    return json.dumps(prompt.definitions, separators=(",", ":"), ensure_ascii=False) + prompt.system


def _leading_share(text, other):
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(text, other, strict=False))
    return len(list(alike)) / len(text)
