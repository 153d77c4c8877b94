"""What a soak's people ask for, and what became of it."""

import itertools
import random
import statistics
from collections import Counter

from slack_listener.agent import failures
from slack_listener.schedules.schedule import Schedule, identify
from slack_listener.schedules.store import Schedules
from tests.benchmarks.replies import answers_by_request
from tests.benchmarks.tasks import words_for
from tests.support.listener import marker

PEOPLE = 20
FOLLOW_UP_SHARE = 0.3
CODE_SHARE = 0.1  # Of channels. These have a repository, if the agent is the real one.
LATE_SECONDS = 60


class Team:
    def __init__(self, listener, github, options):
        slack = listener.slack
        self.channels = [slack.add_channel(f"soak-{n}") for n in range(options.channels)]
        self.asked = []  # The channel and ts of each request.
        self._listener, self._slack, self._github = listener, slack, github
        self._people = [slack.add_user(f"requester-{n}") for n in range(PEOPLE)]
        self._threads = []
        self._schedules = []
        self._plan = random.Random(options.seed)
        self._with_code = []
        if options.agent == "real":
            self._with_code = self.channels[: max(1, int(options.channels * CODE_SHARE))]
            address = github.add_repository("acme/shop", {"README": "A shop.\n"}).address
            tables = (f'[channels.{each}]\nrepository = "{address}"\n' for each in self._with_code)
            listener.configure("".join(tables))
            listener.env |= github.env

    def ask(self):
        plan, root = self._plan, None
        if self._threads and plan.random() < FOLLOW_UP_SHARE:
            channel, root = plan.choice(self._threads[-30:])
        else:
            channel = plan.choice(self.channels)
        task = "pull_request" if channel in self._with_code else plan.choice(("question", "shell"))
        user = plan.choice(self._people)
        ts = self._listener.ask(words_for(task), user=user, channel=channel, thread_ts=root)
        self.asked.append((channel, ts))
        if not root:
            self._threads.append((channel, ts))

    def set_schedules(self, count, over_seconds):
        """All are set before the first backup, as a restore rightly forgets any set after it."""
        store, now = Schedules(self._listener.ledger.records), self._slack.now()
        for n, cron in zip(range(count), itertools.cycle(("", "0 0 1 1 *"))):
            channel, user = self._plan.choice(self.channels), self._plan.choice(self._people)
            root = self._listener.say("Let us watch this.", user=user, channel=channel)
            prompt = words_for("question")
            schedule = Schedule(identify(n), channel, prompt, "UTC", cron, user, root, set_at=now)
            self._schedules.append(store.add(schedule, int(now + over_seconds * (n + 1) / count)))

    def unanswered(self):
        """The requests without an answer, and the ids of schedules that have not opened a run."""
        openings = self._openings()
        requests = {*self.asked, *itertools.chain(*openings.values())}
        unopened = {name for name, posts in openings.items() if not posts}
        return (requests - answers_by_request(self._slack).keys()) | unopened

    def figures(self):
        answers = answers_by_request(self._slack)
        waits = sorted(float(posts[0]["ts"]) - float(ts) for (_, ts), posts in answers.items())
        notices = set(failures.NOTICES.values())
        return {
            "lost": len(self.unanswered()),
            "doubled": sum(len(posts) > 1 for posts in answers.values()),
            "schedules opened twice": sum(len(each) > 1 for each in self._openings().values()),
            "pull requests wrong": self._wrong_pull_requests(answers),
            f"late (over {LATE_SECONDS} s)": sum(each > LATE_SECONDS for each in waits),
            "told of a failure": sum(posts[0]["text"] in notices for posts in answers.values()),
            "median wait, seconds": round(statistics.median(waits or [0]), 1),
            "longest wait, seconds": round(max(waits, default=0), 1),
            "requests": len(self.asked),
            "schedules": len(self._schedules),
            "pull requests": len(self._github.pulls),
        }

    def _openings(self):
        """By the id of each schedule, the channel and ts of each post that opened a run of it."""
        found = {each.id: [] for each in self._schedules}
        with self._slack.lock:
            for channel in self.channels:
                for ts, post in self._slack.channels[channel].messages.items():
                    if marker(post).startswith("schedule:"):
                        found[marker(post).split(":")[1]].append((channel, ts))
        return found

    def _wrong_pull_requests(self, answers):
        """A second one from a thread, or a link in an answer to one that is not its thread's."""
        pulls = self._github.pulls
        repeats = sum(n - 1 for n in Counter(each["head"]["ref"] for each in pulls).values())
        links = {each["head"]["ref"]: each["html_url"] for each in pulls}
        return repeats + sum(
            not post["text"].endswith(links.get(f"slack/{channel}-{post['thread_ts']}", "none"))
            for (channel, _), posts in answers.items()
            for post in posts
            if "/pull/" in post["text"]
        )
