"""The default back end: one agent process on this machine, and a sandbox for each thread."""

import os
import threading
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from slack_listener.agent import folders
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.events import Event
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import (
    Conversation,
    Isolation,
    Job,
    Policy,
    Session,
    Verdict,
    Work,
)
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey

if TYPE_CHECKING:  # These are imported when there is work, so that an idle tick stays light.
    from slack_listener.agent.embedded.session import EmbeddedSession
    from slack_listener.agent.embedded.workplace import Workplace
    from slack_listener.agent.entries import Entry


class EmbeddedBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = settings.state_dir / "host"
        self._host: Host | None = None
        self._host_for_suspects: Host | None = None
        self._suspects: list[EmbeddedSession] = []
        self._loaded_workplace: Workplace | None = None
        self._lock = threading.Lock()

    def warm(self) -> None:
        self._live_host()

    def is_ready(self) -> bool:
        started = self._live_host().started
        if not started.done():
            return False
        failure = started.exception()
        if failure:
            self._drop_host()  # The next turn tries afresh.
            raise failure
        return True

    def isolation(self) -> Isolation:
        return self._workplace().isolation

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool:
        folder = self._folder(thread).conversations / uuid.UUID(conversation.id).hex
        return os.path.lexists(folder)

    def new_conversation(self) -> Conversation:
        return Conversation(str(uuid.uuid4()))

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        return self.attach(thread, conversation, self._folder(thread).work)

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        return self._workplace().seen_by_agent(self._folder(thread), file)

    def start(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> Session:
        if self._folder(job.thread).crash_mark.exists():
            return self._start_apart(job, policy, report)
        self._release_host_for_suspects()
        return self._workplace().start(self._live_host(), job, policy, report)

    def cancel(self, conversation: Conversation) -> None:
        """Only what reads its checkout needs ending, as the agent ends with its session."""
        self._workplace().readers.end(conversation)

    def missed(self, conversation: Conversation, lead: str, verdict: Verdict | None) -> list[Event]:
        """This agent works only while a session watches it."""
        return []

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        folders.take_outbox(self._folder(thread), into)

    @contextmanager
    def open_work(self, thread: ThreadKey, conversation: Conversation) -> Iterator[Work]:
        with self._workplace().readers.open(thread, conversation, self.isolation()) as shell:
            yield Work(shell, self.work_folder(thread, conversation))

    def entries(self, thread: ThreadKey, conversation: Conversation | None) -> Iterator[Entry]:
        from slack_listener.agent.embedded import stored

        return stored.entries(self._folder(thread))

    def forget(self, thread: ThreadKey, conversation: Conversation) -> None:
        """Nothing to do: all that is kept of a thread is in its folder."""

    def prune(
        self, channels: Collection[str], kept: Collection[ThreadKey], unused_seconds: float
    ) -> None:
        self._workplace().prune(unused_seconds)

    def link(self, conversation: Conversation) -> str:
        return ""

    def close(self) -> None:
        if self._loaded_workplace:
            self._loaded_workplace.readers.end()
        for host in (self._host, self._host_for_suspects):
            if host:
                host.close()

    def _workplace(self) -> Workplace:
        from slack_listener.agent.embedded.workplace import Workplace

        with self._lock:
            self._loaded_workplace = self._loaded_workplace or Workplace(self._settings)
            return self._loaded_workplace

    def _folder(self, thread: ThreadKey) -> ThreadFolder:
        return ThreadFolder(self._settings.state_dir, thread)

    def _live_host(self) -> Host:
        with self._lock:
            if self._host and self._host.has_exited and not self._host.started.exception():
                self._host.close()
                self._host = None
            self._host = self._host or Host(self._home)
            return self._host

    def _drop_host(self) -> None:
        with self._lock:
            if self._host and self._host.has_exited:
                self._host.close()
            self._host = None

    def _start_apart(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> Session:
        """Any turn of a dead process may be what killed it, so each gets a process to itself."""
        workplace = self._workplace()
        with self._lock:
            if self._host_for_suspects and self._host_for_suspects.has_exited:
                self._host_for_suspects.close()
                self._host_for_suspects = None
            host = self._host_for_suspects or Host(self._home, keeps_apart=True)
            self._host_for_suspects = host
            self._suspects.append(workplace.start(host, job, policy, report))
            return self._suspects[-1]

    def _release_host_for_suspects(self) -> None:
        """It holds a second copy of the SDK, which a long-lived listener should not keep."""
        with self._lock:
            self._suspects = [each for each in self._suspects if not each.has_ended]
            if self._host_for_suspects and not self._suspects:
                self._host_for_suspects.close()
                self._host_for_suspects = None
