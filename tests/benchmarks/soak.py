"""Many requests under kills and failing calls. Lost and doubled answers must both be 0.

The ticks, slack_sdk and the store are real. Slack is simulated, a light stand-in takes the
agent's place, and cards are off.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

from slack_listener.agent import failures
from slack_listener.simulator import SlackSimulator
from slack_listener.threads import markers
from tests.benchmarks.tables import print_table
from tests.support import kv_proxy
from tests.support.listener import Listener, marker
from tests.support.runner import automation_service
from tests.support.stand_in import StandIn, answered
from tests.support.ticks import start_tick

SLACK_FAULTS = (
    *("drop", "drop_after", "500_after", "429", "503"),
    *("service_unavailable", "internal_error"),
)
LEASE_SECONDS = 20
TICK_EVERY_SECONDS = 2
MOST_TICKS = 3
MOST_WAITING = 60  # Requests arrive no faster than this machine can answer them.
FOLLOW_UP_SHARE = 0.3
LATE_SECONDS = 60
STALL_SECONDS = 120  # With no new answer for this long, what is missing counts as lost.


def parse(arguments):
    parser = argparse.ArgumentParser(prog="run.sh bench soak", description=__doc__)
    parser.add_argument("--store", choices=("kv", "sqlite"), default="kv")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--channels", type=int, default=50)
    parser.add_argument("--per-second", type=float, default=4, help="most requests that arrive")
    parser.add_argument("--fault-share", type=float, default=0.1, help="of Slack and KV calls")
    parser.add_argument("--kill-seconds", type=float, default=20, help="mean time between kills")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the state and log in")
    return parser.parse_args(arguments)


def main(arguments) -> int:
    options = parse(arguments)
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        slack = stack.enter_context(SlackSimulator())
        no_model = SimpleNamespace(env={"LLM_MODEL": "stand-in"})
        soak = Soak(Listener(slack, no_model, folder), options)
        if options.store == "kv":
            url, token = stack.enter_context(automation_service(folder / "runner")).new_kv()
            soak.listener.env |= {"AUTOMATION_API_URL": url, "AUTOMATION_KV_TOKEN": token}
            soak.env |= stack.enter_context(kv_proxy.kv_proxy(url, token, soak.upset_kv))
        figures = soak.run()
    print(f"Store: {options.store}. Slack is simulated, and the agent is a light stand-in.\n")
    print_table(("Figure", "Measured"), ((name, str(value)) for name, value in figures.items()))
    return 1 if figures["lost"] or figures["doubled"] else 0


class Soak:
    def __init__(self, listener, options):
        self.listener = listener
        self.slack = slack = listener.slack
        self.options = options
        self.channels = [slack.add_channel(f"soak-{n}") for n in range(options.channels)]
        self.people = [slack.add_user(f"requester-{n}") for n in range(20)]
        self.env = listener.env | {
            "SLACK_CHANNEL_ID": self.channels[0],
            "SLACK_CHANNEL_IDS": ",".join(self.channels),
            "SLACK_LEASE_SECONDS": str(LEASE_SECONDS),
            "SLACK_READS_PER_MINUTE": "600",
            "SLACK_REQUESTS_PER_HOUR": str(options.requests),
        }
        self.threads = defaultdict(list)  # The ts of each request, by channel and root.
        self.ticks = []
        self.withdrawn = set()
        self.counts = Counter()
        self._plan = random.Random(options.seed)
        self._chance = random.Random(options.seed + 1)
        slack.post_visibility_lag_seconds = 0.5
        slack.hooks.append(lambda phase, *_: self._upset("Slack", SLACK_FAULTS, phase))
        slack.hooks.append(self._note_withdrawal)

    def _note_withdrawal(self, phase, method, args):
        """Wait notices are deleted too, and are no copies."""
        if (phase, method) == ("before", "chat.delete"):
            post = self.slack.channels[args["channel"]].messages.get(args["ts"], {})
            if _requests_answered_by(post):
                self.withdrawn.add((args["channel"], args["ts"]))

    def upset_kv(self, phase, *_):
        return self._upset("KV", kv_proxy.FAULTS, phase)

    def _upset(self, service, faults, phase):
        if phase != "before":
            return None
        self.counts[f"{service} calls"] += 1
        if self._chance.random() >= self.options.fault_share:
            return None
        self.counts[f"{service} calls failed"] += 1
        return self._chance.choice(faults)

    def run(self):
        started = time.monotonic()
        try:
            self._keep_busy(started)
        finally:
            for tick in self.ticks:
                tick.kill()
                tick.join()
        return self._figures() | {"seconds": round(time.monotonic() - started)}

    def _keep_busy(self, started):
        """Until every request is answered and no claim is open: a double could come till then."""
        options, ledger = self.options, self.listener.ledger
        tick_at = changed_at = started
        answers = 0
        while (now := time.monotonic()) < changed_at + STALL_SECONDS:
            due = min(
                options.requests, (now - started) * options.per_second, answers + MOST_WAITING
            )
            while self.counts["requests"] < due:
                self._ask()
            self._reap()
            if self.ticks and self._chance.random() < 0.1 / options.kill_seconds:
                self._chance.choice(self.ticks).kill()
            if now >= tick_at:
                tick_at = now + TICK_EVERY_SECONDS
                if (count := len(self._answers())) > answers:
                    answers, changed_at = count, now
                if answers == options.requests and not ledger.open_claims():
                    return
                self._start_tick()
            time.sleep(0.1)

    def _ask(self):
        plan, listener = self._plan, self.listener
        user = plan.choice(self.people)
        if self.threads and plan.random() < FOLLOW_UP_SHARE:
            channel, root = plan.choice(list(self.threads)[-30:])
            ts = listener.ask("and then?", user=user, channel=channel, thread_ts=root)
        else:
            channel = plan.choice(self.channels)
            root = ts = listener.ask(user=user, channel=channel)
        self.threads[channel, root].append(ts)
        self.counts["requests"] += 1

    def _start_tick(self):
        if len(self.ticks) < MOST_TICKS:
            # A tick that stops listening carries on with its turns, beside the next one.
            listen = {"SLACK_LISTEN_SECONDS": str(self._chance.choice((0, 10, 30)))}
            self.ticks.append(start_tick(self.env | listen, StandIn(longest_seconds=2)))
            self.counts["ticks"] += 1
            self.counts["most ticks at once"] = max(
                self.counts["most ticks at once"], len(self.ticks)
            )

    def _reap(self):
        for tick in [each for each in self.ticks if each.exitcode is not None]:
            self.ticks.remove(tick)
            self.counts["ticks killed"] += tick.exitcode < 0
            self.counts["ticks that failed"] += tick.exitcode > 0

    def _answers(self):
        """The posts that answer each request, as Slack shows them."""
        found = defaultdict(list)
        for channel, root in self.threads:
            for post in self.listener.posts(root, channel):
                for request in _requests_answered_by(post):
                    found[channel, request].append(post)
        return found

    def _figures(self):
        answers = self._answers()
        waits = sorted(float(posts[0]["ts"]) - float(ts) for (_, ts), posts in answers.items())
        notices = set(failures.NOTICES.values())
        return {
            "lost": self.options.requests - len(answers),
            "doubled": sum(len(posts) > 1 for posts in answers.values()),
            f"late (over {LATE_SECONDS} s)": sum(each > LATE_SECONDS for each in waits),
            "told of a failure": sum(posts[0]["text"] in notices for posts in answers.values()),
            "copies posted and withdrawn": len(self.withdrawn),
            "median wait, seconds": round(statistics.median(waits or [0]), 1),
            "longest wait, seconds": round(max(waits, default=0), 1),
            **dict(sorted(self.counts.items())),
        }


def _requests_answered_by(post):
    """The agent's answer names those that it heard. A notice of failure has only its metadata."""
    lead = markers.answered_request(marker(post))
    if not lead:  # It is a wait notice, which answers nothing.
        return []
    covered = post["metadata"]["event_payload"].get("covers", "").split()
    return answered(post["text"]) or [lead, *covered]
