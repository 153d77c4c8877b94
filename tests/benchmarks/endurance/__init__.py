"""One `listen` process under mixed work. What it holds must level off.

The listener, its agent process, the sandboxes and git are real; Slack, the model and GitHub are
simulated. Retention is cut to a sixth of the run, so that pruning has something to do. It exits
non-zero if a request did not get one answer, or a piece of work went wrong.
"""

import argparse
import itertools
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from slack_listener.simulator import GitHubSimulator
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS
from tests.benchmarks import tasks
from tests.benchmarks.endurance import samples, work
from tests.benchmarks.processes import running
from tests.benchmarks.replies import answers_by_request
from tests.benchmarks.tables import print_table
from tests.benchmarks.world import world
from tests.support.listener import ROOT

SAMPLES = 600
PEOPLE = 20
CHANNELS = 6  # Slack takes one post a second in each, and one alone could not keep up.
LEAST_RETENTION_SECONDS = 60


def parse(arguments):
    parser = argparse.ArgumentParser(prog="run.sh bench endurance", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--apart-seconds", type=float, default=2, help="between pieces of work")
    parser.add_argument(
        "--only", nargs="+", choices=[each.__name__ for each in work.KINDS], help="kinds of work"
    )
    return parser.parse_args(arguments)


def main(arguments):
    options = parse(arguments)
    retention_seconds = max(LEAST_RETENTION_SECONDS, options.minutes * 10)
    with world(CHANNELS, socket=True) as made, GitHubSimulator(made.folder / "github") as github:
        _set_up(made, github, retention_seconds)
        run = Run(made, options)
        command = [sys.executable, "-P", Path(__file__).with_name("listen.py")]
        with running(made, [*command, str(retention_seconds)]) as listener:
            made.wait_for_socket()
            run.keep_busy(listener)
        outcome, defects = run.outcome(), made.defects
    print(f"{options.minutes:g} minutes, with a retention of {retention_seconds:.0f} s.\n")
    print_table(("Figure", "Measured"), ((name, str(value)) for name, value in outcome.items()))
    for title, taken, pick in (
        ("Least, by tenth", run.held, min),
        ("Most, by tenth", run.held, max),
        ("Median kB on disk, by tenth", run.on_disk, median),
    ):
        print()
        print_table((title, *map(str, range(1, 11))), samples.by_tenth(taken, pick))
    print("", *defects, sep="\n")
    return 1 if defects or outcome["lost"] or outcome["doubled"] or outcome["went wrong"] else 0


def _set_up(made, github, retention_seconds):
    shop = github.add_repository("acme/shop", {"README": "A shop.\n"})
    made.code_channel = made.slack.add_channel("code")
    made.alerts_channel = made.slack.add_channel("alerts")
    made.monitor = made.slack.add_user("monitor", bot=True)
    bot_id = made.slack.users[made.monitor]["profile"]["bot_id"]
    made.configure(
        f'[channels.code]\nrepository = "{shop.address}"\n'
        f'[channels.alerts]\ntrigger = "bots"\nallowed_bots = ["{bot_id}"]\n'
    )
    made.model.script = tasks.respond
    (made.folder / "tmp").mkdir()
    made.env |= github.env | {
        "PYTHONPATH": str(ROOT / "scripts"),
        "TMPDIR": str(made.folder / "tmp"),
        "SLACK_CHANNEL_IDS": ",".join([*made.channels, made.code_channel, made.alerts_channel]),
        "SLACK_TRIGGER_REACTIONS": work.EMOJI,
        "SLACK_REQUESTS_PER_HOUR": "1000",
        "SLACK_FOLLOW_DAYS": f"{retention_seconds / DAY_SECONDS:f}",
        "SLACK_THREAD_HORIZON_HOURS": f"{retention_seconds / HOUR_SECONDS:f}",
    }


class Run:
    def __init__(self, made, options):
        self.held, self.on_disk = [], []
        self._world = made
        self._options = options
        self._asked = []
        self._outcomes = []
        kinds = [each for each in work.KINDS if each.__name__ in (options.only or [each.__name__])]
        # The kinds take turns, so that every tenth of the run has the same work.
        self._kinds = itertools.cycle(kinds)
        people = [made.slack.add_user(f"requester-{n}") for n in range(PEOPLE)]
        self._people = itertools.cycle(people)
        self._channels = itertools.cycle(made.channels)

    def keep_busy(self, listener):
        started, seconds = time.monotonic(), self._options.minutes * 60
        folders = [self._world.folder / name for name in ("state", "home", "tmp")]
        with ThreadPoolExecutor(PEOPLE) as pool:
            while (elapsed := time.monotonic() - started) < seconds:
                assert listener.poll() is None, "The listener has ended."
                if elapsed >= len(self._outcomes) * self._options.apart_seconds:
                    user, channel = next(self._people), next(self._channels)
                    visit = work.Visit(self._world, user, channel, self._asked)
                    self._outcomes.append(pool.submit(_goes_well, next(self._kinds), visit))
                self.held.append(samples.of_processes(listener))
                if elapsed >= len(self.on_disk) * seconds / (SAMPLES / 10):
                    held = samples.of_disk(folders)
                    self.on_disk.append(Counter({"In all": held.total(), **held}))
                time.sleep(min(1, seconds / SAMPLES))

    def outcome(self):
        answers = answers_by_request(self._world.slack)
        log = self._world.output.read_text()
        doubled = [request for request, posts in answers.items() if len(posts) > 1]
        for request in doubled:
            _print_history(request, answers[request], log)
        return {
            "pieces of work": len(self._outcomes),
            "went wrong": sum(not each.result() for each in self._outcomes),
            "requests": len(self._asked),
            "lost": len(set(self._asked) - set(answers)),
            "doubled": len(doubled),
            "defects logged": len(self._world.defects),
            "threads pruned": log.count(" pruned "),
        }


def _goes_well(kind, visit):
    try:
        kind(visit)
    except Exception:
        print(f"{kind.__name__} went wrong:\n{traceback.format_exc()}", flush=True)
        return False
    return True


def _print_history(request, posts, log):
    lines = [line for line in log.splitlines() if posts[0]["thread_ts"] in line]
    print(f"{request} was answered more than once:", *posts, *lines, sep="\n")
