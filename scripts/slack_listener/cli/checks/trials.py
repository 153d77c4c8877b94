"""Real sessions of the agent, in a folder of their own that no tick uses."""

import queue
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from slack_listener.agent import folders
from slack_listener.agent.checkout.prepared import locked
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.events import Ending, Event, Usage
from slack_listener.agent.interface import Backend, Conversation, Job, Note
from slack_listener.approvals.risk import ApprovalPolicy
from slack_listener.errors import SetupError
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey
from slack_listener.tick.wiring import open_backend
from slack_listener.turn.job_builder import job_for

FOLDER_PREFIX = "slack-listener-doctor-"
LOADING_SECONDS = 300  # A first start may have to install the agent's packages.
AT_ONCE = 4
QUESTION = "This is a connection test. Reply with the word ready, and use no tool."


class Outcome(NamedTuple):
    events: list[Event]
    ending: Ending | None  # None if its time ran out.
    seconds: float


class Trials:
    """Nothing is made or started until it is needed, and `close` removes all of it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder: Path | None = None
        self._backends: dict[tuple[str, ...], Backend] = {}
        self._numbers = count(1)
        self._held = ExitStack()
        self._is_closed = False
        self._lock = threading.RLock()
        self._places = threading.Semaphore(AT_ONCE)

    def apart(self, settings: Settings) -> Settings:
        """These settings, with the trials' folder for their state."""
        with self._lock:
            if self._is_closed:
                raise SetupError("The check was interrupted.")
            if self._folder is None:
                self._folder = self._held.enter_context(_scratch(self._settings.state_dir))
        private = (*settings.private_paths, self._settings.state_dir)
        return replace(settings, state_dir=self._folder, private_paths=private)

    def job(self, settings: Settings, conversation: Conversation) -> Job:
        thread = ThreadKey("DOCTOR", f"{time.time_ns() // 1000}.{next(self._numbers):06}")
        job = job_for(settings, thread, conversation, settings.llm)
        return msgspec.structs.replace(job, notes=(Note(job.lead, QUESTION),))

    def run(self, settings: Settings, seconds: float, allowance: Usage | None = None) -> Outcome:
        """One session, in which no command of the model's is run."""
        backend = self._backend(settings)
        _wait_until_ready(backend)
        with self._places, ExitStack() as session:
            job = self.job(settings, backend.new_conversation())
            job = msgspec.structs.replace(job, allowance=allowance)
            session.callback(backend.forget, job.thread, job.conversation)
            session.callback(backend.cancel, job.conversation)
            events: queue.SimpleQueue[Event] = queue.SimpleQueue()
            with self._lock:
                self._held.callback(session.close)  # After Ctrl-C, only the main thread lives on.
                started = backend.start(job, ApprovalPolicy("always"), events.put)
                session.callback(started.close)
            return _follow(events, seconds)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._held.close()

    def _backend(self, settings: Settings) -> Backend:
        """There is one for each choice of agent-servers, and so only one agent process."""
        servers = settings.server_urls
        with self._lock:
            apart = self.apart(settings)
            if servers not in self._backends:
                opened = open_backend(apart, None)
                self._backends[servers] = self._held.enter_context(closing(opened))
            return self._backends[servers]


@contextmanager
def _scratch(state_dir: Path) -> Iterator[Path]:
    """It is on the disk that threads use, as that decides whether programs run and overlays work.

    The folder of a `doctor` that was killed has lost its lock, and is deleted here.
    """
    parent = state_dir if state_dir.is_dir() else Path(tempfile.gettempdir())
    no_waiting = threading.Event()
    no_waiting.set()
    for left in parent.glob(f"{FOLDER_PREFIX}*"):
        with suppress(CheckoutFailed, OSError), locked(left, no_waiting):
            folders.remove(left)
    folder = Path(tempfile.mkdtemp(prefix=FOLDER_PREFIX, dir=parent))
    with locked(folder, threading.Event()):
        try:
            yield folder
        finally:
            folders.remove(folder)


def _wait_until_ready(backend: Backend) -> None:
    give_up_at = time.monotonic() + LOADING_SECONDS
    while not backend.is_ready():
        if time.monotonic() > give_up_at:
            raise SetupError(
                f"The agent did not load in {LOADING_SECONDS} s. Check the load and the memory."
            )
        time.sleep(0.05)


def _follow(events: queue.SimpleQueue[Event], seconds: float) -> Outcome:
    began_at = time.monotonic()
    seen: list[Event] = []
    with suppress(queue.Empty):
        while True:
            event = events.get(timeout=max(0, began_at + seconds - time.monotonic()))
            if isinstance(event, Ending):
                return Outcome(seen, event, time.monotonic() - began_at)
            seen.append(event)
    return Outcome(seen, None, seconds)
