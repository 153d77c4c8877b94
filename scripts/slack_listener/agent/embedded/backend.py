"""The default back end: a confined worker process for each session."""

import os
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from slack_listener import logs
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.embedded.wire import Order, Pause, Proposed, Reply, Start, Wire
from slack_listener.agent.events import Cause, Died, Ending, Event, Failed
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job, Note, Policy
from slack_listener.errors import Unavailable
from slack_listener.settings import Settings, checkout
from slack_listener.thread_key import ThreadKey

CLOSE_SECONDS = 10


class EmbeddedBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._host: Host | None = None
        self._lock = threading.Lock()

    def warm(self) -> None:
        self._live_host()

    def is_ready(self) -> bool:
        host = self._host
        if host and host.started.done() and (failure := host.started.exception()):
            self._host = None  # The next turn tries afresh.
            raise failure
        started = self._live_host().started
        return started.done() and not started.exception()

    def isolation(self) -> Isolation:
        if not self._settings.confinement:
            return Isolation.DECLARED
        return Isolation.SANDBOX if self._can_confine else Isolation.MISSING

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool:
        folder = self._folder(thread).conversations / uuid.UUID(conversation.id).hex
        return os.path.lexists(folder)

    def new_conversation(self) -> Conversation:
        return Conversation(str(uuid.uuid4()))

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        return str(self._folder(thread).work)

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        return str(file)

    def start(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> "WorkerSession":
        settings = self._settings
        readable = (*job.skills, *map(str, settings.read_paths))
        private = (
            Path.home(),
            settings.state_dir,
            settings.env_file,
            settings.config_file,
            checkout(),
        )
        hidden = tuple(str(path) for path in private if path)
        self._folder(job.thread).create()
        try:
            wire = Wire(self._live_host().fork_worker())
        except OSError as error:
            raise Unavailable(f"the worker host has gone: {error}") from error
        start = Start(
            job, str(settings.state_dir), self.isolation() is Isolation.SANDBOX, readable, hidden
        )
        return WorkerSession(wire, start, policy, report)

    def cancel(self, conversation: Conversation) -> None:
        """Nothing to do: a worker ends with its session."""

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        outbox = self._folder(thread).work / "outbox"
        if outbox.is_dir() and not outbox.is_symlink() and not into.exists():
            outbox.chmod(0o700)
            outbox.rename(into)

    def forget(self, thread: ThreadKey, conversation: Conversation) -> None:
        """Nothing to do: all that is kept of a thread is in its folder."""

    def link(self, conversation: Conversation) -> str:
        return ""

    def close(self) -> None:
        if self._host:
            self._host.close()

    @cached_property
    def _can_confine(self) -> bool:
        from slack_listener.agent.embedded import (
            confinement,  # Its binding comes with the SDK's packages.
        )

        if not (available := confinement.is_available()):
            logs.warning("unconfined", effect="every action needs approval", needs="Linux 6.2")
        return available

    def _folder(self, thread: ThreadKey) -> ThreadFolder:
        return ThreadFolder(self._settings.state_dir, thread)

    def _live_host(self) -> Host:
        with self._lock:
            if self._host and self._host.has_exited and not self._host.started.exception():
                self._host.close()
                self._host = None
            self._host = self._host or Host(self._settings.state_dir / "host")
            return self._host


class WorkerSession:
    def __init__(
        self, wire: Wire, start: Start, policy: Policy, report: Callable[[Event], None]
    ) -> None:
        self._wire = wire
        self._policy = policy
        self._early: list[Order] | None = []  # Held back until the worker has its job.
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, args=(start, report), daemon=True)
        self._thread.start()

    def say(self, note: Note) -> None:
        self._send(note)

    def reply(self, text: str) -> None:
        self._send(Reply(text))

    def pause(self) -> None:
        self._send(Pause())

    hand_over = pause

    def close(self) -> None:
        # The host kills the worker and all that it started, and only then closes its end.
        self._wire.hang_up()
        if self._early is None:
            self._thread.join(CLOSE_SECONDS)

    def _send(self, order: Order) -> None:
        with self._lock:
            if self._early is None:
                self._wire.send(order)
            else:
                self._early.append(order)

    def _run(self, start: Start, report: Callable[[Event], None]) -> None:
        ending: Ending | None = _clone(start)
        if ending is None:
            with self._lock:
                for each in (start, *(self._early or ())):
                    self._wire.send(each)
                self._early = None
            with suppress(msgspec.DecodeError):
                for event in self._wire.receive(Event | Proposed):
                    if isinstance(event, Proposed):
                        self.reply("ask" if self._policy.asks(event.calls) else "run")
                    elif isinstance(event, Ending):
                        ending = event
                    else:
                        report(event)
        self._wire.close()
        report(ending or Died("the worker exited"))


def _clone(start: Start) -> Failed | None:
    job, state_dir = start.job, Path(start.state_dir)
    if job.repository:
        from slack_listener.agent import repository  # Most listeners have none.

        try:
            folder = ThreadFolder(state_dir, job.thread)
            repository.clone(job.repository, state_dir / "repositories", folder, job.secrets)
        except (repository.CloneFailed, OSError) as error:
            return Failed(Cause.REPOSITORY, str(error))
    return None
