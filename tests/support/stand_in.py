"""A light agent behind the back-end interface. Its answer names the requests that it heard."""

import random
import threading
import uuid

from slack_listener.agent import events
from slack_listener.agent.interface import Conversation, Isolation
from slack_listener.tick import wiring

ANSWER = "This answers"


class StandIn:
    """It keeps no conversation, so each session is given all of its turn's requests."""

    def __init__(self, longest_seconds=0.0):
        self._longest_seconds = longest_seconds

    def __call__(self):
        """As a fitting of a tick process."""
        wiring.open_backend = lambda *_: self

    def start(self, job, policy, report):
        return _Session(job, report, random.uniform(0, self._longest_seconds))

    def new_conversation(self):
        return Conversation(str(uuid.uuid4()))

    def is_ready(self):
        return True

    def isolation(self):
        return Isolation.SANDBOX

    def remembers(self, *_):
        return False

    def missed(self, *_):
        return []

    def work_folder(self, *_):
        return ""

    def _nothing(self, *_):
        pass

    link = work_folder
    warm = cancel = forget = prune = collect = close = _nothing


class Recording(StandIn):
    """It takes `seconds` over each session, and notes which request led it."""

    def __init__(self):
        self.seconds, self.leads = 0.0, []

    def start(self, job, policy, report):
        self.leads.append(job.lead)
        return _Session(job, report, self.seconds)


class _Session:
    def __init__(self, job, report, work_seconds):
        self._report = report
        self._heard = []
        self._ended = False
        self._lock = threading.Lock()
        for note in job.notes:
            self.say(note)
        if work_seconds:
            timer = threading.Timer(work_seconds, self._answer)
            timer.daemon = True
            timer.start()
        else:
            self._answer()

    def say(self, note):
        with self._lock:
            if not self._ended:
                self._heard.append(note.request)
                self._report(events.Heard(note.request))

    def pause(self):
        self._end(events.Paused)

    hand_over = close = pause

    def _answer(self):
        self._end(lambda: events.Answered(f"{ANSWER} {' '.join(self._heard)}"))

    def _end(self, ending):
        with self._lock:
            if not self._ended:
                self._ended = True
                self._report(ending())


def answered(text):
    """The ids of the requests that a post answers."""
    return text.partition(ANSWER)[2].split()
