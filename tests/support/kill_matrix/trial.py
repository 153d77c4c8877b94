"""One play of a scenario, with at most one kill."""

import shlex
import sys
import threading
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from slack_listener.settings import load
from slack_listener.simulator import ScriptedModel, SlackSimulator
from slack_listener.tick.wiring import open_backend
from tests.support.agent_process import LentHost, is_in_use
from tests.support.http import http_server
from tests.support.kill_matrix import victims
from tests.support.kv_proxy import kv_proxy
from tests.support.listener import Listener, marker
from tests.support.services import wait_until
from tests.support.ticks import ReportedWrites, exit_code, processes, start_tick

LEASE_SECONDS = 8
MOST_TICKS = 6
TICK_SECONDS = 150
ANSWER = "The answer."
SERVER_LINK = "\n\n[Open the conversation]"
NO_OUTPUT = "The command has no new output after 30 seconds"
SLACK_WRITES = ("chat.", "reactions.add", "reactions.remove", "files.", "upload")
# These recur for as long as a turn lasts, so only the first of each is a boundary.
PERIODIC = ("put lease", "put scan lease", "chat.appendStream")


class MuteTerminal(Exception):
    """The agent-server's own terminal swallowed the command, so the trial shows nothing."""


class Boundary(NamedTuple):
    phase: str
    step: str  # Such as "put thread" or "chat.postMessage".
    number: int = 1  # Which time that step is taken.

    def __str__(self):
        return f"{self.phase} {self.step} #{self.number}"


class Trial:
    """One scenario in a workspace of its own. With no target, it only notes the boundaries."""

    def __init__(self, listener, host, breaks, target):
        self.listener = listener
        self.target = target
        self.victim = victims.TICK
        self.after_kill = None  # It is called once, before the first tick that recovers.
        self.crossed = []
        self.is_killed = False
        self.is_armed = True
        self.runs = 0  # Of the agent's command.
        self.command = ""
        self.command_path = f"/{uuid.uuid4()}"
        self.tick = None
        self._host = host
        self._breaks = breaks
        self._has_recovered = False
        self._lock = threading.RLock()
        self._seen = Counter()
        listener.slack.hooks.append(self._on_slack)
        listener.model.hooks.append(lambda phase, *_: self._cross(phase, "model call"))

    @property
    def boundaries(self):
        return sorted(
            each for each in self.crossed if each.number == 1 or each.step not in PERIODIC
        )

    @property
    def is_on_server(self):
        return self.listener.env.get("AGENT_BACKEND") == "server"

    def answers(self, ts):
        return [each.partition(SERVER_LINK)[0] for each in self.listener.answers(ts)]

    def on_store(self, phase, operation, key):
        kind = "scan lease" if key.startswith("lease:scan") else key.partition(":")[0]
        return None if operation == "read" else self._cross(phase, f"{operation} {kind}")

    def on_command(self, call):
        if call.path != self.command_path:  # It was meant for this port's previous owner.
            return None
        if self._cross("before", "command"):
            return None
        self.runs += 1
        return None if self._cross("after", "command") else (200, b"")

    def on_github(self, phase, call, _):
        return self._cross(phase, call)

    def _on_slack(self, phase, method, _):
        if method.startswith(SLACK_WRITES) and method != "chat.getPermalink":
            return self._cross(phase, method)
        return None

    def _cross(self, phase, step):
        with self._lock:
            if not self.is_armed or self.is_killed or not self.victim.is_at(self, step):
                return None
            self._seen[phase, step] += 1
            self.crossed.append(boundary := Boundary(phase, step, self._seen[phase, step]))
            if boundary != self.target:
                return None
            self.is_killed = True
            self.victim.kill(self)
        if step in victims.AGENT_STEPS:
            if self.is_on_server or step not in self.victim.ends:
                return None  # The agent carries on, so its call is served.
            time.sleep(0.3)  # The agent's work ends a moment after the process that was killed.
        return "drop"

    def tick_until(self, is_done):
        for _ in range(MOST_TICKS):
            code = self._run_tick()
            assert code == 0 or (self.is_killed and code == -9), f"{code}\n{self.listener.log}"
            self._has_recovered = code == 0
            if code and self.after_kill:
                self.wait_for_the_agent_to_end()
                self.after_kill()
            if is_done():
                return
            if self._has_recovered:  # A tick that has died is taken over with no wait.
                time.sleep(LEASE_SECONDS / 2)
        raise AssertionError(f"Not recovered after {MOST_TICKS} ticks.\n{self.listener.log}")

    def wait_for_the_agent_to_end(self):
        wait_until(
            lambda: not any(map(is_in_use, self.work_folders)), "the agent's work to end", 60
        )

    @property
    def work_folders(self):
        return list(self.listener.state_dir.glob("threads/*/work"))

    def finish(self, ts, answers=1):
        self.settle(lambda: len(self.listener.answers(ts)) >= answers)

    def settle(self, is_done):
        ledger = self.listener.ledger
        self.tick_until(lambda: self._has_recovered and is_done() and not ledger.open_claims())

    def _run_tick(self):
        ours, theirs = processes.Pipe()
        uses_kv = "AUTOMATION_KV_TOKEN" in self.listener.env
        with ours:
            with self._lock, theirs:
                reports = [] if uses_kv else [ReportedWrites(theirs)]
                lent = [] if self.victim is victims.AGENT_PROCESS else [LentHost(self._host)]
                self.tick = start_tick(self.listener.env, *lent, *self._breaks, *reports)
            with suppress(EOFError, ConnectionError):
                while ours.poll(TICK_SECONDS):
                    self.on_store(*ours.recv())
                    ours.send(None)
        return exit_code(self.tick, TICK_SECONDS)

    def close(self):
        if self.tick:
            self.tick.kill()


@contextmanager
def _new_trial(folder, host, kv, target, breaks, settings):
    """`kv` is the address and token of an empty KV store, or None for SQLite."""
    with ExitStack() as stack:
        folder.mkdir(parents=True)
        slack = stack.enter_context(SlackSimulator())
        model = stack.enter_context(ScriptedModel(lambda prompt: ANSWER))
        listener = stack.enter_context(Listener(slack, model, folder))
        listener.env |= {"SLACK_PROGRESS": "cards", "SLACK_LEASE_SECONDS": str(LEASE_SECONDS)}
        listener.env["AGENT_NETWORK"] = "host"  # The command reports its run to a loopback port.
        listener.env |= settings
        trial = Trial(listener, host, breaks, target)
        stack.callback(trial.close)
        if kv:
            listener.env |= stack.enter_context(kv_proxy(*kv, trial.on_store))
        url = stack.enter_context(http_server(trial.on_command))
        visit = f"import urllib.request as web; web.urlopen('{url}{trial.command_path}')"
        trial.command = shlex.join([sys.executable, "-ISc", visit])
        yield trial


def play(scenario, folder, host, kv=None, target=None, breaks=(), model_seconds=0, **settings):
    """Raises AssertionError if the promise was broken."""
    with _new_trial(folder, host, kv, target, breaks, settings) as trial:
        trial.listener.model.hooks.append(partial(_take_time, trial, model_seconds))
        try:
            ts = scenario(trial)
        except AssertionError as failure:
            results = [each for prompt in trial.listener.model.prompts for each in prompt.results]
            if trial.is_on_server and any(NO_OUTPUT in each for each in results):
                raise MuteTerminal from failure
            raise
        _expect_nothing_left(trial.listener, ts)
        if trial.is_on_server:
            _forget_conversations(trial.listener)
        else:
            trial.wait_for_the_agent_to_end()
        return trial


def _take_time(trial, seconds, phase, *_):
    if phase == "before" and trial.is_armed and not trial.is_killed:
        time.sleep(seconds)


def _forget_conversations(listener):
    """A server keeps a shell, a thread and a descriptor for each until it is deleted."""
    ledger = listener.ledger
    with closing(open_backend(load(listener.env), None)) as backend:
        for key in ledger.thread_keys():
            if conversation := ledger.thread(key).conversation:
                backend.forget(key, conversation)


def _expect_nothing_left(listener, ts):
    markers = [marker(each) for each in listener.posts(ts) if not each.get("files")]
    assert listener.slack.open_streams() == []
    assert not {"", "card:open"} & set(markers), f"A card is open: {markers}"
    assert listener.model.refused == []
    listener.expect_no_defect()
