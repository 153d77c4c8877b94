"""Real processes that reach for the same claim or lease at the same moment."""

import time
from collections import Counter
from contextlib import closing

from slack_listener.clock import Clock
from slack_listener.slack.message import Message
from slack_listener.state.choice import open_store
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request
from tests.support.ticks import processes

RACERS = 8
LEASE_SECONDS = 600


def thread_of(round_number):
    return ThreadKey("C1", f"1700000000.{round_number:06d}")


def claim(ledger, key):
    message = Message(key.channel, key.ts, key.ts)
    return ledger.claim(
        Request(key.ts, Origin.MESSAGE, message, Decision(Reason.MENTION), claimed_at=0.0)
    )


def take_over(ledger, key):
    return ledger.hold(key) is not None


def leave_expired_leases(variables, folder, rounds):
    past = Clock(lambda: time.time() - 2 * LEASE_SECONDS)
    with closing(open_store(variables, folder)) as store:
        for number in range(rounds):
            assert Ledger(store, past, LEASE_SECONDS).hold(thread_of(number))


def race(reach, variables, folder, rounds, fittings=()):
    """How many rounds had each number of winners."""
    start, results = processes.Barrier(RACERS), processes.Queue()
    arguments = (reach, variables, folder, rounds, fittings, start, results)
    racers = [processes.Process(target=_racer, args=arguments) for _ in range(RACERS)]
    for racer in racers:
        racer.start()
    try:
        reports = [results.get() for _ in racers]
    finally:
        for racer in racers:
            racer.kill()
            racer.join()
    assert [each for each in reports if isinstance(each, str)] == []
    return Counter(map(sum, zip(*reports, strict=True)))


def _racer(reach, variables, folder, rounds, fittings, start, results):
    for fit in fittings:
        fit()
    try:
        ledger, wins = Ledger(open_store(variables, folder), Clock(), LEASE_SECONDS), []
        for number in range(rounds):
            start.wait()
            wins.append(reach(ledger, thread_of(number)))
        results.put(wins)
    except Exception as error:
        start.abort()
        results.put(repr(error))
