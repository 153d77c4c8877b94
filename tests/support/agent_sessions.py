"""Driving a back end directly, with no tick and no Slack."""

import itertools
import os
import queue
from contextlib import ExitStack, closing

from slack_listener.agent.embedded.backend import EmbeddedBackend
from slack_listener.agent.events import Ending, Query, Spent
from slack_listener.agent.interface import Isolation, Job, Note
from slack_listener.agent.server.backend import ServerBackend
from slack_listener.approvals.risk import ApprovalPolicy
from slack_listener.settings import load
from slack_listener.thread_key import ThreadKey

_numbers = itertools.count(1)


def new_ts():
    return f"{1_800_000_000 + next(_numbers)}.{os.getpid() % 1_000_000:06}"


class Agent(ExitStack):
    """The embedded back end, on a shared process if `host` is given; or else a runner's server."""

    def __init__(self, folder, llm, *, host=None, runner=None, **variables):
        super().__init__()
        (folder / "state").mkdir(exist_ok=True)
        self.state_dir = folder / "state"
        self.llm = {"LLM_NUM_RETRIES": "0", **llm}
        if runner:
            self.backend = ServerBackend(
                [runner.agent_url], runner.agent_key, 1_000_000, Isolation.DECLARED
            )
        else:
            self.backend = EmbeddedBackend(
                load({"SLACK_STATE_DIR": str(self.state_dir)} | variables)
            )
            self.backend._host = host
        self.callback(self._close, host)

    def thread(self):
        return AgentThread(self, ThreadKey("C1", new_ts()), self.backend.new_conversation())

    def _close(self, shared):
        if shared and self.backend._host is shared:
            self.backend._host = None
        self.backend.close()


class AgentThread:
    def __init__(self, agent, key, conversation):
        self.agent = agent
        self.key = key
        self.conversation = conversation
        self.folder = agent.state_dir / "threads" / f"{key.channel}-{key.ts}"
        self.note = None

    def start(self, text=None, *, policy="never", llm=None, **fields):
        """A session for a new request, or without text, another for the last request."""
        self.note = Note(new_ts(), text) if text else self.note
        job = Job(
            thread=self.key,
            conversation=self.conversation,
            lead=self.note.request,
            notes=(self.note,),
            llm=self.agent.llm | (llm or {}),
            **{"verdict": None, "secrets": {}, "instructions": "", **fields},
        )
        inbox = queue.SimpleQueue()
        session = self.agent.backend.start(job, ApprovalPolicy(policy), inbox.put)
        return Running(self.agent.enter_context(closing(session)), inbox)

    def ask(self, text="hello", **fields):
        return self.start(text, **fields).ending()


class Running:
    def __init__(self, session, inbox):
        self.session = session
        self.events = []
        self._inbox = inbox

    def wait_for(self, kind):
        while True:
            self.events.append(self._inbox.get(timeout=120))
            if isinstance(self.events[-1], kind):
                return self.events[-1]
            assert not isinstance(self.events[-1], Ending), self.events[-1]

    def ending(self, serve=None):
        """`serve(query)` answers the calls of the job's tools."""
        while isinstance(event := self.wait_for(Ending | Query), Query):
            self.session.reply(serve(event))
        return event

    def seen(self, kind):
        return [each for each in self.events if isinstance(each, kind)]

    @property
    def spent(self):
        return self.seen(Spent)[-1].total
