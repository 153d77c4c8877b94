"""The kinds of work that a team gives a listener. Each waits for its outcome and checks it."""

import itertools
import re
import time

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.threads import markers, wording
from slack_listener.threads.request import reaction_id
from tests.benchmarks.replies import requests_answered_by
from tests.benchmarks.tasks import ANSWER, words_for
from tests.support.listener import marker
from tests.support.services import wait_until

PATIENCE_SECONDS = 180
EMOJI = "robot_face"
# Alerts that differ only in a number are repeats, so these differ in their words.
_SUBJECTS = itertools.cycle(
    itertools.product(("search", "billing", "login", "mail", "upload", "report"), repeat=3)
)


class Visit:
    """One person's thread. `asked` gets the channel and id of each request that needs an answer."""

    def __init__(self, world, user, channel, asked):
        self.world = world
        self.user = user
        self.channel = channel
        self.root = None
        self._asked = asked

    def ask(self, text, **fields):
        ts = self.say(f"{self.world.mention} {text}", **fields)
        self.expect(ts)
        return ts

    def say(self, text, **fields):
        ts = self.world.say(
            text, user=self.user, channel=self.channel, thread_ts=self.root, **fields
        )
        self.root = self.root or ts
        return ts

    def expect(self, request):
        self._asked.append((self.channel, request))

    def do(self, task, **fields):
        answer = self.answer_to(self.ask(words_for(task), **fields))
        assert ANSWER in answer, answer
        return answer

    def answer_to(self, request):
        return self.wait_for_post(lambda post: request in requests_answered_by(post))["text"]

    def wait_for_post(self, is_wanted):
        posts = self.wait(lambda: [*filter(is_wanted, self.world.posts(self.root, self.channel))])
        return posts[0]

    def wait(self, probe):
        return wait_until(probe, f"something in {self.channel}:{self.root}", PATIENCE_SECONDS)

    @property
    def work(self):
        return self.world.work(self.root, self.channel)


def question(visit):
    visit.do("question")


def shell(visit):
    visit.do("shell")


def daemon(visit):
    visit.do("daemon")


def follow_up(visit):
    visit.do("shell")
    time.sleep(5)
    visit.do("question")


def approval(visit):
    ts = visit.ask(words_for("risky"))
    visit.wait_for_post(lambda post: markers.is_question(marker(post)))
    visit.say("!approve")
    assert visit.answer_to(ts) == ANSWER
    assert (visit.work / "runs").read_text() == "ran\n"


def stop(visit):
    ts = visit.ask(words_for("endless"))
    visit.wait((visit.work / "begun").exists)
    visit.answer_to(visit.ask("!status"))
    visit.ask("!stop")
    answer = visit.answer_to(ts)
    assert answer == wording.STOPPED, answer


def files(visit):
    slack = visit.world.slack
    visit.do("file", files=[slack.add_file("log.txt", b"A line.\n" * 10_000, "text/plain")])
    visit.wait(lambda: any(each.thread_ts == visit.root for each in slack.uploads))


def pull_request(visit):
    visit.channel = visit.world.code_channel
    assert "/pull/" in visit.do("pull_request")


def failure(visit):
    answer = visit.answer_to(visit.ask(words_for("failure")))
    assert answer == failures.NOTICES[Cause.MODEL_DECLINED], answer


def schedule(visit):
    visit.do("schedule")
    opening = visit.wait_for_post(lambda post: marker(post).startswith("schedule:"))["ts"]
    visit.expect(opening)
    assert visit.answer_to(opening) == ANSWER


def memory(visit):
    noted = visit.answer_to(visit.ask(f"!remember that {visit.user} deploys on Fridays"))
    visit.do("question")
    visit.answer_to(visit.ask(f"!forget {re.search(r'[0-9]+', noted)[0]}"))
    assert f"{visit.user} deploys" not in visit.answer_to(visit.ask("!memory"))


def alert(visit):
    visit.channel, visit.user = visit.world.alerts_channel, visit.world.monitor
    subject, answers = " ".join(next(_SUBJECTS)), []
    for percent in (91, 95):
        visit.root = None
        visit.expect(visit.say(f"FIRING: the {subject} service is at {percent}%"))
        answers.append(visit.answer_to(visit.root))
    investigation, repeat = answers
    assert (investigation, "/archives/" in repeat) == (ANSWER, True), answers


def reaction(visit):
    ts = visit.say("The deploy looks slow today.")
    visit.world.slack.react(visit.channel, ts, visit.user, EMOJI)
    visit.expect(reaction_id(ts))
    assert visit.answer_to(reaction_id(ts)) == ANSWER


KINDS = (
    *(question, shell, daemon, follow_up, approval, stop, files, pull_request, failure),
    *(schedule, memory, alert, reaction),
)
