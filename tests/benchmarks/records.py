"""`audit` and `usage` on a year of 1,000 turns a day, and what that year costs a tick.

50 people ask in 20 channels, and each turn has five actions. The audit record has its 90 days.
It is just before the hourly upkeep at the end of a day, when the most is yet to be merged.
"""

import random
import time
from contextlib import closing
from pathlib import Path

from slack_listener.agent.events import Usage
from slack_listener.audit.entry import Kind
from slack_listener.clock import Clock
from slack_listener.runner.deployment import LISTENER_TAG
from slack_listener.state.kv import KvStore
from slack_listener.state.sqlite import SqliteStore
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.spending import Spend
from slack_listener.times import DAY_SECONDS, day, timestamp
from tests.benchmarks.processes import TICK, cost, median_cost
from tests.benchmarks.tables import run_parts
from tests.benchmarks.world import world
from tests.support.past import copy_into
from tests.support.runner import automation_service

DAYS, AUDIT_DAYS, TURNS_A_DAY, ACTIONS = 365, 90, 1000, 5
PEOPLE, CHANNELS = 50, 20
MODELS = ("anthropic/large", "anthropic/small", "openai/medium")
UNMERGED_TURNS = TURNS_A_DAY // 24
RUNS = 3


def sqlite():
    yield "On SQLite", "Wall time", "CPU time"
    with world(CHANNELS, limits=False) as listener:
        cost(listener)
        yield from _measure(listener, listener.store, [])


def kv():
    yield "On the runner's KV", "Wall time", "CPU time"
    with (
        world(CHANNELS, limits=False) as listener,
        automation_service(listener.folder / "runner") as runner,
    ):
        token = runner.kv_token(runner.new_automation(name="slack-listener", tags=[LISTENER_TAG]))
        listener.env |= {
            "AUTOMATION_API_URL": runner.url,
            "AUTOMATION_API_KEY": runner.key,
            "AUTOMATION_KV_TOKEN": token,
        }
        cost(listener)
        with closing(KvStore(runner.url, token)) as store:
            yield from _measure(listener, store, ["--deployed"])


def _measure(listener, store, where):
    def row(name, *arguments):
        spent = median_cost(cost(listener, [*TICK, *arguments]) for _ in range(RUNS))
        return name, f"{spent.seconds:.2f} s", f"{spent.cpu_seconds:.2f} s"

    users = [listener.slack.add_user(f"person{number}") for number in range(PEOPLE)]
    yield row("One scan, with nothing on record")
    with closing(SqliteStore(Path(":memory:"))) as year:
        _fill(year, users, listener.channels)
        copy_into(store, year)
        sizes = [len(year.get(key)) for key in year.keys("")]
    yield f"Stored: {len(sizes):,} keys, {sum(sizes) / 1e6:.0f} MB before compression", "", ""
    yield row("One scan")
    commands = [["usage", "--since", "1y", "--by", by] for by in ("day", "user", "channel")]
    commands += [["usage", "--since", "1y", "--by", "user", "--json"], ["audit"]]
    commands += [["audit", "--json"], ["audit", "--since", "7d", "--channel", listener.channel]]
    commands += [["audit", "--since", "90d", "--user", users[0]]]
    for command in commands:
        yield row(f"`{' '.join(command)}`", *command, *where)
    listener.change_scan(pruned_at=0)
    spent = cost(listener)
    yield "One scan with the hourly upkeep", f"{spent.seconds:.2f} s", f"{spent.cpu_seconds:.2f} s"


def _fill(store, users, channels):
    clock, now, chance = Clock(), time.time(), random.Random(0)
    ledger, entries = Ledger(store, clock, 600), []
    for left in range(DAYS * TURNS_A_DAY, 0, -1):
        at = now - left * DAY_SECONDS / TURNS_A_DAY
        user, thread = chance.choice(users), ThreadKey(chance.choice(channels), timestamp(at))
        tokens = chance.randrange(5_000, 500_000)
        usage = Usage(tokens / 1e6, tokens, tokens - 1000, tokens // 2)
        spend = Spend(day(at), thread.channel, thread.ts, usage, user, chance.choice(MODELS))
        ledger.records.put(spend.key, None)
        if left <= AUDIT_DAYS * TURNS_A_DAY:
            clock.now = lambda at=at: at
            entries += [ledger.audit.entry(user, thread, *each) for each in _turn(chance)]
        if left % UNMERGED_TURNS == 0 or left < UNMERGED_TURNS:
            for key, page in ledger.audit.pages_for(entries).items():
                ledger.records.put(key, page)
            entries = []
        if left % (TURNS_A_DAY // 4) == UNMERGED_TURNS:
            for step in (*ledger.usage.upkeep(at), *ledger.audit.upkeep(0)):
                step()


def _turn(chance):
    def name():
        return chance.randbytes(5).hex()

    yield Kind.ASKED, f"message: @U0BOT why does the deploy of {name()} fail since {name()}?"
    for _ in range(ACTIONS):
        yield (
            Kind.ACTION,
            f"terminal: grep -rn {name()} src/{name()} | head -{chance.randrange(99)}",
        )
    yield Kind.ENDED, f"answered · {ACTIONS} steps · {chance.randrange(90)} s · $0.25"


def main(arguments):
    return run_parts((sqlite, kv), arguments)
