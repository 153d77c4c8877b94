"""What goes on in a thread: follow-ups, approvals, `!stop` and files, each small and large."""

import random
import re
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.benchmarks.processes import LISTEN, running
from tests.benchmarks.tables import side_by_side, spread
from tests.benchmarks.world import world
from tests.support.listener import run

SAMPLES = 3


def threads():
    yield "Figure (small; large)", "Socket Mode, small", "Socket Mode, large", "Polling, small"
    polled_cases = [case for case in CASES if case.is_polled]
    # Polling has a workspace for each case, as every active thread takes a share of the reads.
    by_socket, *polled = side_by_side(
        _by_socket, *(partial(_by_polling, case, 4 * n) for n, case in enumerate(polled_cases, 1))
    )
    by_polling = dict(zip(polled_cases, polled, strict=True))
    for case in CASES:
        yield case.name, *by_socket[case], by_polling.get(case, "")


def _by_socket():
    with world(20, socket=True) as listener, running(listener, LISTEN):
        listener.request().answer()
        time.sleep(12)  # The other workspaces' agents load meanwhile.
        # Each sample has another channel, to stay under Slack's limit on posts in one.
        channels = iter(listener.channels * SAMPLES)
        return {
            case: [
                spread(case.measure(listener, next(channels), size) for _ in range(SAMPLES))
                for size in case.sizes
            ]
            for case in CASES
        }


def _by_polling(case, delay_seconds):
    time.sleep(delay_seconds)
    with world() as listener, running(listener, LISTEN):
        listener.request().answer()
        times = []
        for _ in range(SAMPLES):
            time.sleep(5)
            times.append(case.measure(listener, listener.channel, case.sizes[0]))
        return spread(times)


def _pause():
    """As a person would. A reply then falls anywhere between two reads."""
    time.sleep(random.uniform(0.5, 1.5))


def _follow_up(listener, channel, steps):
    first = listener.request(*(f"seq {n} {n + 300}" for n in range(steps)), channel=channel)
    first.answer()
    _pause()
    return listener.request(channel=channel, thread_ts=first.ts).answer()


def _in_a_long_thread(listener, channel, replies):
    listener.slack.drop_events = True  # These were said earlier, so they bring no events now.
    parent = listener.say("a discussion", channel=channel, age_seconds=7200)
    for n in range(replies):
        listener.reply(parent, f"remark {n} " * 10, channel=channel, age_seconds=7000 - n)
    listener.slack.drop_events = False
    return listener.request(channel=channel, thread_ts=parent).answer()


def _approval(listener, channel, characters):
    command = "".join(f"echo line {n:04} >>approved\n" for n in range(characters // 26))
    request = listener.request(run(f"(\n{command})", risk="HIGH"), channel=channel)
    request.post("!approve")
    time.sleep(characters / 3000)  # A long question takes several posts, and time to read.
    _pause()
    taken = request.answer(since=request.reply("!approve"))
    request.wait_for_file("approved")
    return taken


def _stop(listener, channel, processes):
    command = f"for n in $(seq {processes}); do sleep 300 & done; touch busy; wait"
    request = listener.request(command, channel=channel)
    request.wait_for_file("busy")
    _pause()
    return request.post("Stopped", since=request.reply("!stop"))


def _file_in(listener, channel, size):
    def measure_it(prompt):
        return "wc -c " + re.search(r"/\S+data\.bin", prompt.last_user)[0]

    file = listener.slack.add_file("data.bin", random.randbytes(size))
    request = listener.request(measure_it, channel=channel, files=[file])
    taken = request.answer()
    assert str(size) in request.prompts[-1].results[-1], "The agent did not get the whole file."
    return taken


def _file_out(listener, channel, size):
    command = f"mkdir -p outbox; head -c {size} /dev/urandom >outbox/data.bin"
    request = listener.request(command, channel=channel)
    uploaded = listener.seconds_to_call(
        lambda call: call.method == "files.completeUploadExternal", request.at
    )
    assert len(listener.slack.uploads[-1].content) == size, "Slack did not get the whole file."
    return max(uploaded, request.answer())


class Case(NamedTuple):
    name: str
    measure: Callable
    sizes: tuple[int, int]
    is_polled: bool = False


CASES = (
    Case("Follow-up, after a turn of (1; 50) commands", _follow_up, (1, 50), is_polled=True),
    Case("Request in a thread of (10; 1,000) replies", _in_a_long_thread, (10, 1000)),
    Case("`!approve` to answer, for (30; 15,000) characters", _approval, (30, 15_000), True),
    Case("`!stop` to its answer, with (1; 200) processes", _stop, (1, 200), is_polled=True),
    Case("A file in, of (10 kB; 15 MB), to the answer", _file_in, (10_000, 15_000_000)),
    Case("A file out, of (10 kB; 15 MB), and the answer", _file_out, (10_000, 15_000_000)),
)
