"""Keeping ticks going through a soak, and doing them harm."""

import random
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

import psutil

from tests.benchmarks.replies import requests_answered_by
from tests.benchmarks.soak.team import Team
from tests.support import kv_proxy
from tests.support.agent_process import kill_agent_process, kill_sandbox, sandboxed_folders
from tests.support.stand_in import StandIn
from tests.support.ticks import start_tick

SLACK_FAULTS = (
    *("drop", "drop_after", "500_after", "429", "503"),
    *("service_unavailable", "internal_error"),
)
LEASE_SECONDS = 20
BEAT_SECONDS = 0.1
TICK_EVERY_SECONDS = 2
MOST_TICKS = 3
MOST_WAITING = 60  # Requests arrive no faster than this machine can answer them.
STALL_SECONDS = 180  # With no new answer for this long, what is missing counts as lost.
VISIBLE_SECONDS = 0.5


class Soak:
    def __init__(self, listener, github, options):
        self._listener = listener
        self._slack = slack = listener.slack
        self._options = options
        self._team = Team(listener, github, options)
        self.env = listener.env | {
            "SLACK_CHANNEL_ID": self._team.channels[0],
            "SLACK_CHANNEL_IDS": ",".join(self._team.channels),
            "SLACK_LEASE_SECONDS": str(LEASE_SECONDS),
            "SLACK_READS_PER_MINUTE": "600",
            "SLACK_REQUESTS_PER_HOUR": str(options.requests + options.schedules),
        }
        self._is_real = options.agent == "real"
        self._owes_sandbox_kill = False
        self._ticks = []
        self._withdrawn = set()
        self._counts = Counter()
        self._chance = random.Random(options.seed + 1)
        slack.post_visibility_lag_seconds = VISIBLE_SECONDS
        slack.hooks.append(lambda phase, *_: self._upset("Slack", SLACK_FAULTS, phase))
        slack.hooks.append(self._note_withdrawal)

    def upset_kv(self, phase, *_):
        return self._upset("KV", kv_proxy.FAULTS, phase)

    def run(self, database):
        """`database` is the SQLite file that holds the state: the listener's, or the runner's."""
        options, started = self._options, time.monotonic()
        self._listener.state_dir.mkdir(mode=0o700, exist_ok=True)
        self._team.set_schedules(options.schedules, options.requests / options.per_second)
        try:
            self._keep_busy(self._restores(database))
        finally:
            self._kill_ticks()
        return self._team.figures() | {
            "copies posted and withdrawn": len(self._withdrawn),
            **dict(sorted(self._counts.items())),
            "seconds": round(time.monotonic() - started),
        }

    def _keep_busy(self, restores):
        """Until every request is answered and no claim is open: a double could come till then."""
        options, team, ledger = self._options, self._team, self._listener.ledger
        tick_at = changed_at = started = time.monotonic()
        waiting, answers = set(), 0
        while (now := time.monotonic()) < changed_at + STALL_SECONDS:
            due = (now - started) * options.per_second
            while len(team.asked) < min(options.requests, due, answers + MOST_WAITING):
                team.ask()
            self._reap()
            self._perhaps_kill()
            if now >= tick_at:
                tick_at = now + TICK_EVERY_SECONDS
                before, waiting = waiting, team.unanswered()
                answers = len(set(team.asked) - waiting)
                changed_at = now if before - waiting else changed_at
                if answers == options.requests and not waiting and not ledger.open_claims():
                    return
                if len(team.asked) < options.requests:
                    next(restores)
                self._start_tick()
            time.sleep(BEAT_SECONDS)

    def _restores(self, database):
        """Copy the database while ticks work, and put the copy back a third of a period later."""
        period = self._options.restore_seconds
        while True:
            yield from _waiting(period * 2 / 3)
            with closing(sqlite3.connect(":memory:")) as copy:
                with closing(sqlite3.connect(database, timeout=60)) as live:
                    live.backup(copy)
                yield from _waiting(period / 3)
                self._kill_ticks()  # The manual asks for them to be stopped first.
                time.sleep(4 * VISIBLE_SECONDS)
                with closing(sqlite3.connect(database, timeout=60)) as live:
                    copy.backup(live)
            self._counts["restores"] += 1

    def _perhaps_kill(self):
        def is_time():
            return self._ticks and self._chance.random() < BEAT_SECONDS / self._options.kill_seconds

        if is_time():
            self._chance.choice(self._ticks).kill()
        if self._is_real and is_time():
            with suppress(IndexError, psutil.NoSuchProcess):  # That tick may have no agent.
                kill_agent_process(self._chance.choice(self._ticks))
                self._counts["agent processes killed"] += 1
        # A sandbox lasts only seconds, so its kill waits for one to be running.
        self._owes_sandbox_kill = self._owes_sandbox_kill or (self._is_real and is_time())
        if self._owes_sandbox_kill and any(
            map(kill_sandbox, sandboxed_folders(self._listener.state_dir))
        ):
            self._owes_sandbox_kill = False
            self._counts["sandboxes killed"] += 1

    def _start_tick(self):
        if len(self._ticks) < MOST_TICKS:
            # A tick that stops listening carries on with its turns, beside the next one.
            listen = {"SLACK_LISTEN_SECONDS": str(self._chance.choice((0, 10, 30)))}
            fittings = [] if self._is_real else [StandIn(longest_seconds=2)]
            self._ticks.append(start_tick(self.env | listen, *fittings))
            self._counts["ticks"] += 1
            most = "most ticks at once"
            self._counts[most] = max(self._counts[most], len(self._ticks))

    def _reap(self):
        for tick in [each for each in self._ticks if each.exitcode is not None]:
            self._ticks.remove(tick)
            self._counts["ticks killed"] += tick.exitcode < 0
            self._counts["ticks that failed"] += tick.exitcode > 0

    def _kill_ticks(self):
        while self._ticks:
            tick = self._ticks.pop()
            tick.kill()
            tick.join()

    def _upset(self, service, faults, phase):
        if phase != "before":
            return None
        self._counts[f"{service} calls"] += 1
        if self._chance.random() >= self._options.fault_share:
            return None
        self._counts[f"{service} calls failed"] += 1
        return self._chance.choice(faults)

    def _note_withdrawal(self, phase, method, args):
        """Wait notices are deleted too, and are no copies."""
        if (phase, method) == ("before", "chat.delete"):
            post = self._slack.channels[args["channel"]].messages.get(args["ts"], {})
            if requests_answered_by(post):
                self._withdrawn.add((args["channel"], args["ts"]))


def _waiting(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        yield
