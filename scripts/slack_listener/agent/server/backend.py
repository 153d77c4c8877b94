"""Placing each thread on a server, and finding it there again."""

import random
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from slack_listener import background, logs
from slack_listener.agent import pending
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.entries import Entry
from slack_listener.agent.events import Event
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job, Policy, Verdict, Work
from slack_listener.agent.server import files, tick_tools
from slack_listener.agent.server.api import Server
from slack_listener.agent.server.checkout import ServerCheckout, ServerShell
from slack_listener.agent.server.files import ServerFolder
from slack_listener.agent.server.follower import Follower
from slack_listener.agent.server.progress import Progress, with_sender
from slack_listener.agent.server.remote import Remote
from slack_listener.agent.server.reports import Reports
from slack_listener.agent.server.session import ServerSession
from slack_listener.errors import SetupError, Unavailable
from slack_listener.thread_key import ThreadKey

FOLDER = "slack-listener"  # It is in the server's home, which outlives any run.
SETTLING_SECONDS = 5  # Until then, a new conversation may be missing from its server's count.
SHUN_SECONDS = 30  # A server that hangs would otherwise delay every new thread.


class ServerBackend:
    def __init__(
        self, urls: Sequence[str], key: str, file_limit_bytes: int, isolation: Isolation
    ) -> None:
        self._isolation = isolation
        self._servers = {each.url: each for each in (Server(url, key) for url in urls)}
        self._file_limit_bytes = file_limit_bytes
        self._placed: deque[tuple[float, Server]] = deque(maxlen=1000)
        self._shunned_until: dict[Server, float] = {}
        self._placing = threading.Lock()

    def warm(self) -> None:
        """Nothing to do: a server is always warm."""

    def is_ready(self) -> bool:
        return True

    def isolation(self) -> Isolation:
        return self._isolation

    def remembers(self, thread: ThreadKey, conversation: Conversation) -> bool:
        return self._has(conversation)

    def new_conversation(self) -> Conversation:
        running = self._running_counts()
        with self._placing:
            since = time.monotonic() - SETTLING_SECONDS
            recent = [server for at, server in self._placed if at > since]
            # Ties go by chance, or listeners that share servers would all pick the same one.
            server = min(
                running, key=lambda each: (running[each] + recent.count(each), random.random())
            )
            self._placed.append((time.monotonic(), server))
        return Conversation(str(uuid.uuid4()), server.url, str(server.home() / FOLDER))

    def work_folder(self, thread: ThreadKey, conversation: Conversation) -> str:
        return str(self._folder(thread, conversation).paths.work)

    def attach(self, thread: ThreadKey, conversation: Conversation, file: Path) -> str:
        return str(self._folder(thread, conversation).attach(file))

    def start(self, job: Job, policy: Policy, report: Callable[[Event], None]) -> ServerSession:
        folder = self._folder(job.thread, job.conversation)
        server = self._servers[job.conversation.server]
        checkout = ServerCheckout(server, job, self._isolation, report)
        return ServerSession(job, policy, self._remote(job.conversation), folder, checkout, report)

    def cancel(self, conversation: Conversation) -> None:
        if conversation.server not in self._servers:
            return
        remote = self._remote(conversation)
        exists = remote.exists()
        remote.end_work(has_conversation=exists)  # A checkout begins before its conversation does.
        if exists:
            # Left pending, an action would be run by the next message from the web interface.
            remote.decline(pending.TURN_ENDED)

    def missed(self, conversation: Conversation, lead: str, verdict: Verdict | None) -> list[Event]:
        found: list[Event] = []
        if self._has(conversation):
            reports = Reports(found.append, allowance=None)
            Follower(self._remote(conversation), Progress(lead), reports, verdict).read()
        return found

    def collect(self, thread: ThreadKey, conversation: Conversation, into: Path) -> None:
        if not into.exists():
            self._folder(thread, conversation).collect(into, self._file_limit_bytes)

    def open_work(
        self, thread: ThreadKey, conversation: Conversation
    ) -> AbstractContextManager[Work]:
        if conversation.server not in self._servers:
            raise CheckoutFailed("This thread's checkout is on a server that is no longer listed.")
        shell = ServerShell(self._servers[conversation.server], thread, conversation)
        return nullcontext(Work(shell, self.work_folder(thread, conversation)))

    def entries(self, thread: ThreadKey, conversation: Conversation | None) -> Iterator[Entry]:
        if conversation and self.remembers(thread, conversation):
            for entry in self._remote(conversation).entries_after(""):
                yield tick_tools.as_result(with_sender(entry))

    def forget(self, thread: ThreadKey, conversation: Conversation) -> None:
        if conversation.server in self._servers:
            self._remote(conversation).delete()
            self._folder(thread, conversation).remove()

    def prune(
        self, channels: Collection[str], kept: Collection[ThreadKey], unused_seconds: float
    ) -> None:
        for server in self._servers.values():
            files.prune(server, server.home() / FOLDER, channels, kept, unused_seconds)

    def link(self, conversation: Conversation) -> str:
        return f"{conversation.server}/conversations/{conversation.id}"

    def close(self) -> None:
        for server in self._servers.values():
            server.close()

    def _has(self, conversation: Conversation) -> bool:
        return conversation.server in self._servers and self._remote(conversation).exists()

    def _running_counts(self) -> dict[Server, int]:
        """A server that does not answer is left out. If none does, a fault is raised."""
        servers, now = list(self._servers.values()), time.monotonic()
        asked = [each for each in servers if self._shunned_until.get(each, 0) <= now] or servers
        counting = {each: background.start_awaited("count", each.running_count) for each in asked}
        counts = {}
        for server, count in counting.items():
            try:
                counts[server] = count.result()
            except (Unavailable, SetupError) as fault:
                logs.warning("server_skipped", cause=fault)
                self._shunned_until[server] = time.monotonic() + SHUN_SECONDS
                if not counts and server is asked[-1]:
                    raise
        return counts

    def _remote(self, conversation: Conversation) -> Remote:
        return Remote(self._servers[conversation.server], conversation.id)

    def _folder(self, thread: ThreadKey, conversation: Conversation) -> ServerFolder:
        base = Path(conversation.folder)
        return ServerFolder(self._servers[conversation.server], ThreadFolder(base, thread))
