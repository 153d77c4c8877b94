"""The default back end: one agent process on this machine, and a sandbox for each thread."""

import os
import threading
import uuid
from collections.abc import Callable, Collection
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from slack_listener import logs
from slack_listener.agent import folders
from slack_listener.agent.checkout import changes, prepared
from slack_listener.agent.checkout.git import Git
from slack_listener.agent.checkout.local import LocalCheckout
from slack_listener.agent.checkout.reading import Readers
from slack_listener.agent.checkout.repositories import Repository
from slack_listener.agent.embedded.host import Host
from slack_listener.agent.embedded.session import EmbeddedSession, Plan, crash_mark
from slack_listener.agent.embedded.wire import Start
from slack_listener.agent.events import Event
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job, Policy
from slack_listener.agent.sandbox import paths, probe, spec
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey


class EmbeddedBackend:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._home = settings.state_dir / "host"
        self._host: Host | None = None
        self._host_for_suspects: Host | None = None
        self._suspects: list[EmbeddedSession] = []
        self._readers = Readers(settings)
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
        return self._isolation

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool:
        folder = self._folder(thread).conversations / uuid.UUID(conversation.id).hex
        return os.path.lexists(folder)

    def new_conversation(self) -> Conversation:
        return Conversation(str(uuid.uuid4()))

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        return self.attach(thread, conversation, self._folder(thread).work)

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        return paths.seen_by_agent(self._folder(thread), file, self._isolation)

    def start(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> EmbeddedSession:
        folder = self._folder(job.thread)
        folder.create()
        checkout = LocalCheckout(self._settings, job, self._isolation, report)
        plan = Plan(job, folder, checkout, partial(self._start_of, job))
        if crash_mark(folder).exists():
            return self._start_apart(plan, policy, report)
        self._release_host_for_suspects()
        return EmbeddedSession(self._live_host(), plan, policy, report)

    def cancel(self, conversation: Conversation) -> None:
        """All other work ends with its session."""
        self._readers.end(conversation)

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        folders.take_outbox(self._folder(thread), into)

    def commits(
        self,
        thread: ThreadKey,
        conversation: Conversation,
        repository: Repository,
        limit_bytes: int,
    ) -> changes.Commits:
        work = self.work_folder(thread, conversation)
        with self._readers.open(thread, conversation, self._isolation) as shell:
            return changes.commits(shell, work, repository, limit_bytes)

    def diff(
        self,
        thread: ThreadKey,
        conversation: Conversation,
        repository: Repository,
        limit_bytes: int,
    ) -> changes.Diff:
        work = self.work_folder(thread, conversation)
        with self._readers.open(thread, conversation, self._isolation) as shell:
            return changes.diff(shell, work, repository, limit_bytes)

    def forget(self, thread: ThreadKey, conversation: Conversation) -> None:
        """Nothing to do: all that is kept of a thread is in its folder."""

    def prune(
        self, channels: Collection[str], kept: Collection[ThreadKey], unused_seconds: float
    ) -> None:
        with Git(self._settings) as git:
            git.prune(unused_seconds)
        prepared.prune(self._settings.state_dir)

    def link(self, conversation: Conversation) -> str:
        return ""

    def close(self) -> None:
        self._readers.end()
        for host in (self._host, self._host_for_suspects):
            if host:
                host.close()

    @cached_property
    def _isolation(self) -> Isolation:
        found = probe.probe(self._settings)
        if found.isolation is Isolation.MISSING:
            logs.warning("unconfined", effect="every action needs approval", cause=found.obstacle)
        return found.isolation

    def _folder(self, thread: ThreadKey) -> ThreadFolder:
        return ThreadFolder(self._settings.state_dir, thread)

    def _start_of(self, job: Job, guidance: str) -> Start:
        instructions = "\n\n".join(filter(None, (job.instructions, guidance)))
        return Start(
            replace(job, instructions=instructions),
            str(self._settings.state_dir),
            spec.spec_for(self._settings, job, self._isolation),
            self.work_folder(job.thread, job.conversation),
        )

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

    def _start_apart(
        self, plan: Plan, policy: Policy, report: Callable[[Event], None]
    ) -> EmbeddedSession:
        """Any turn of a dead process may be what killed it, so each gets a process to itself."""
        with self._lock:
            if self._host_for_suspects and self._host_for_suspects.has_exited:
                self._host_for_suspects.close()
                self._host_for_suspects = None
            host = self._host_for_suspects or Host(self._home, keeps_apart=True)
            self._host_for_suspects = host
            self._suspects.append(EmbeddedSession(host, plan, policy, report))
            return self._suspects[-1]

    def _release_host_for_suspects(self) -> None:
        """It holds a second copy of the SDK, which a long-lived listener should not keep."""
        with self._lock:
            self._suspects = [each for each in self._suspects if not each.has_ended]
            if self._host_for_suspects and not self._suspects:
                self._host_for_suspects.close()
                self._host_for_suspects = None
