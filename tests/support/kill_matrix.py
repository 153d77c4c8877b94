"""Killing a real tick at one boundary of a scenario, and judging what recovery leaves.

A boundary is the moment before or after a store write, a Slack write, a model call, the
agent's command, a push or a call to GitHub. The tick is held there from outside until
SIGKILL has ended it.
"""

import shlex
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from slack_listener.simulator import Call, GitHubSimulator, ScriptedModel, SlackSimulator, steps
from slack_listener.threads import wording
from tests.support.agent_process import LentHost, is_in_use
from tests.support.http import http_server
from tests.support.kv_proxy import kv_proxy
from tests.support.listener import Listener, marker, run
from tests.support.services import wait_until
from tests.support.ticks import ReportedWrites, exit_code, processes, start_tick

LEASE_SECONDS = 4
MOST_TICKS = 6
ANSWER = "The answer."
SERVER_LINK = "\n\n[Open the conversation]"
SLACK_WRITES = ("chat.", "reactions.add", "reactions.remove", "files.", "upload")
GITHUB_STEPS = ("repos.get", "pulls.list", "push", "pulls.create", "pulls.update")
# These recur for as long as a turn lasts, so only the first of each is a boundary.
PERIODIC = ("put lease", "put scan lease", "chat.appendStream")


class Boundary(NamedTuple):
    phase: str
    step: str  # Such as "put thread" or "chat.postMessage".
    number: int = 1  # Which time that step is taken.

    def __str__(self):
        return f"{self.phase} {self.step} #{self.number}"


class Trial:
    """One scenario in a workspace of its own. With no target, it only notes the boundaries."""

    def __init__(self, listener, fittings, target):
        self.listener = listener
        self.target = target
        self.crossed = []
        self.is_killed = False
        self.is_armed = True
        self.runs = 0  # Of the agent's command.
        self.command = ""
        self.fittings = fittings
        self._tick = None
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

    def on_command(self, _):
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
            if not self.is_armed or self.is_killed:
                return None
            self._seen[phase, step] += 1
            self.crossed.append(boundary := Boundary(phase, step, self._seen[phase, step]))
            if boundary != self.target:
                return None
            self.is_killed = True
            self._tick.kill()
            exit_code(self._tick)
        if self.is_on_server and step in ("command", "model call"):
            return None  # A server's agent carries on without its tick.
        time.sleep(0.3)  # The worker is ended by its host, a moment after the tick.
        return "drop"

    def tick_until(self, is_done):
        for _ in range(MOST_TICKS):
            code = self._run_tick()
            assert code == 0 or (self.is_killed and code == -9), f"{code}\n{self.listener.log}"
            self._has_recovered = code == 0
            if is_done():
                return
            time.sleep(LEASE_SECONDS)
        raise AssertionError(f"Not recovered after {MOST_TICKS} ticks.\n{self.listener.log}")

    def finish(self, ts, answers=1):
        listener = self.listener
        self.tick_until(
            lambda: (
                self._has_recovered
                and len(listener.answers(ts)) >= answers
                and not listener.ledger.open_claims()
            )
        )

    def _run_tick(self):
        ours, theirs = processes.Pipe()
        uses_kv = "AUTOMATION_KV_TOKEN" in self.listener.env
        with ours:
            with self._lock, theirs:
                reports = [] if uses_kv else [ReportedWrites(theirs)]
                self._tick = start_tick(self.listener.env, *self.fittings, *reports)
            with suppress(EOFError, ConnectionError):
                while ours.poll(60):
                    self.on_store(*ours.recv())
                    ours.send(None)
        return exit_code(self._tick)

    def close(self):
        if self._tick:
            self._tick.kill()


# Scenarios. Each returns its thread.


def plain(trial):
    listener = trial.listener
    listener.env["SLACK_REPLY_MODE"] = "thread+reaction"
    listener.model.script = steps(run(trial.command), ANSWER)
    trial.finish(ts := listener.ask())
    _expect_one_run_or_a_warning(trial, trial.answers(ts))
    assert listener.slack.reactions(listener.channel, ts) == {"white_check_mark"}
    return ts


def follow_up(trial):
    listener, trial.is_armed = trial.listener, False
    listener.model.script = lambda prompt: "Second." if "and then" in prompt.last_user else "First."
    trial.finish(ts := listener.ask())
    trial.is_armed = True
    listener.reply(ts, "and then?")
    trial.finish(ts, answers=2)
    assert trial.answers(ts) == ["First.", "Second."]
    told = listener.model.prompts[-1].text
    assert (told.count("First."), told.count("and then")) == (1, 1)
    return ts


def approval(trial):
    listener = trial.listener
    listener.model.script = steps(run(trial.command, risk="HIGH"), ANSWER)
    ts = listener.ask()
    trial.tick_until(lambda: listener.answers(ts))  # A person need not wait for recovery.
    assert trial.runs == 0
    listener.reply(ts, "!approve")
    trial.finish(ts, answers=2)
    question, *answers = trial.answers(ts)
    assert "Approved by" in str(next(m for m in listener.posts(ts) if m["text"] == question))
    _expect_one_run_or_a_warning(trial, answers)
    return ts


def upload(trial):
    listener = trial.listener
    write = f"mkdir -p outbox; echo figures > outbox/report.txt; {trial.command} && ls outbox/*"
    # As an agent would, it tries again when told that the outcome is unknown.
    listener.model.script = lambda prompt: (
        ANSWER if any("outbox/report.txt" in each for each in prompt.results) else run(write)
    )
    trial.finish(ts := listener.ask())
    assert [each.endswith(ANSWER) for each in trial.answers(ts)] == [True]
    shared = [(each.thread_ts, each.name, each.content) for each in listener.slack.uploads]
    assert shared == [(ts, "report.txt", b"figures\n")]
    return ts


def pull_request(trial):
    """It has boundaries of its own, so it is played apart from `SCENARIOS`."""
    listener = trial.listener
    listener.model.script = _commit_and_propose
    with GitHubSimulator(listener.folder / "github") as github:
        shop = github.add_repository("acme/shop", {"README": "A shop.\n"})
        before = shop.refs
        github.hooks.append(trial.on_github)
        listener.env |= github.env | {"AGENT_REPOSITORY": shop.address}
        trial.finish(ts := listener.ask("add first"))
        listener.reply(ts, "add second")
        trial.finish(ts, answers=2)
    [pull] = github.pulls
    branch = pull["head"]["ref"]
    assert [each.endswith(pull["html_url"]) for each in trial.answers(ts)] == [True, True]
    assert (pull["title"], pull["state"]) == ("second", "open")
    assert shop.refs == before | {branch: shop.refs[branch]}
    assert shop.git("log", "--format=%s", f"main..{branch}").split() == ["second", "first"]
    return ts


def _commit_and_propose(prompt):
    """As an agent would, it calls the tool again when told that the outcome is unknown."""
    name = "second" if "add second" in prompt.text else "first"
    if not prompt.results:
        return run(f"cd repository; touch {name}; git add {name}; git commit -m {name}")
    if "/pull/" in prompt.results[-1]:
        return prompt.results[-1].split()[-1]
    return Call("pull_request", title=name, body="")


SCENARIOS = (plain, follow_up, approval, upload)


def _expect_one_run_or_a_warning(trial, answers):
    warned = [f"{wording.INTERRUPTED}\n\n{ANSWER}"]
    assert (trial.runs, answers) in ((1, [ANSWER]), (1, warned), (0, warned)), (trial.runs, answers)


@contextmanager
def new_trial(folder, kv, fittings, target, settings):
    """`kv` is the address and token of an empty KV store, or None for SQLite."""
    with ExitStack() as stack:
        folder.mkdir(parents=True)
        slack = stack.enter_context(SlackSimulator())
        model = stack.enter_context(ScriptedModel(lambda prompt: ANSWER))
        listener = stack.enter_context(Listener(slack, model, folder))
        listener.env |= {"SLACK_PROGRESS": "cards", "SLACK_LEASE_SECONDS": str(LEASE_SECONDS)}
        listener.env["AGENT_NETWORK"] = "host"  # The command reports its run to a loopback port.
        listener.env |= settings
        trial = Trial(listener, fittings, target)
        stack.callback(trial.close)
        if kv:
            listener.env |= stack.enter_context(kv_proxy(*kv, trial.on_store))
        url = stack.enter_context(http_server(trial.on_command))
        visit = f"import urllib.request as web; web.urlopen('{url}')"
        trial.command = shlex.join([sys.executable, "-ISc", visit])
        yield trial


def play(scenario, folder, host, kv=None, target=None, breaks=(), **settings):
    """Raises AssertionError if the promise was broken."""
    with new_trial(folder, kv, [LentHost(host), *breaks], target, settings) as trial:
        ts = scenario(trial)
        expect_nothing_left(trial.listener, ts)
        if not trial.is_on_server:
            work = trial.listener.work(ts)
            wait_until(lambda: not is_in_use(work), "the agent's processes to end", 10)
        return trial


def expect_nothing_left(listener, ts):
    markers = [marker(each) for each in listener.posts(ts) if not each.get("files")]
    assert listener.slack.open_streams() == []
    assert not {"", "card:open"} & set(markers), f"A card is open: {markers}"
    assert listener.model.refused == []
    listener.expect_no_defect()
