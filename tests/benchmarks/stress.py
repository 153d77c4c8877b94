"""What a person waits when someone else floods the listener, or when it is killed in mid-turn."""

import time
from functools import partial

from tests.benchmarks.processes import killed, running, under_cron
from tests.benchmarks.tables import run_parts, seconds, spread
from tests.benchmarks.world import PATIENCE_SECONDS, world

MODES = {"Polling": False, "Socket Mode": True}
MODEL_SECONDS = 5
KILLS = 3


def flood():
    floods = {
        "500 triggers": lambda each: [
            each.request(model_seconds=MODEL_SECONDS) for _ in range(500)
        ],
        "120 `!help`s": lambda each: [each.ask("!help") for _ in range(120)],
    }
    yield "Another person's wait, with a model that takes 5 s", *MODES
    for name, send in floods.items():
        waits = [_waits_behind(send, socket) for socket in MODES.values()]
        places = ("in another channel", "in the same channel")
        for place, row in zip(places, zip(*waits, strict=True), strict=True):
            yield f"After {name}, {place}", *row


def _waits_behind(send_flood, socket):
    with world(2, socket=socket) as listener:
        flooded, other = listener.channels
        # Both channels are active, so that the wait is the flood's and not a quiet channel's.
        earlier = [listener.request(channel=each) for each in listener.channels]
        with under_cron(listener):
            for request in earlier:
                request.answer()
            time.sleep(2)
            send_flood(listener)
            time.sleep(3)  # By now the flood has been found, and holds what it can.
            ask = partial(listener.request, model_seconds=MODEL_SECONDS)
            requests = [
                ask(channel=channel, user=listener.slack.add_user(f"bystander-{channel}"))
                for channel in (other, flooded)
            ]
            return [
                f"sign {_or_never(each.sign)}, answer {_or_never(each.answer)}" for each in requests
            ]


def _or_never(measure):
    try:
        return seconds(measure())
    except TimeoutError:
        return f"over {PATIENCE_SECONDS} s"


def kill():
    yield "After `kill -9` during a command", *MODES
    times = ([_recovery(socket) for _ in range(KILLS)] for socket in MODES.values())
    yield "From the next tick's start to the answer", *map(spread, times)


def _recovery(socket):
    with world(socket=socket) as listener:
        request = listener.request("touch busy; sleep 300")
        with running(listener) as tick:
            request.wait_for_file("busy")
            time.sleep(1)
            with killed(tick):
                started = time.time()
                with running(listener):
                    return request.answer(since=started)


def main(arguments):
    return run_parts((flood, kill), arguments)
