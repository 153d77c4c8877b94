"""Sandboxes for reading a thread's work, whether or not the thread's own is running."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from slack_listener.agent import folders
from slack_listener.agent.checkout.local_shell import LocalShell
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import Shell
from slack_listener.agent.folders import SandboxFolder, ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job
from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey


class Readers:
    """Git may run what the agent planted, so it gets no secret, network or right to write."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: dict[LocalShell, Conversation] = {}

    @contextmanager
    def open(
        self, thread: ThreadKey, conversation: Conversation, isolation: Isolation
    ) -> Iterator[Shell]:
        """In it, the working directory has the path that the agent knows it by."""
        folder = ThreadFolder(self._settings.state_dir, thread)
        if not folder.work.exists():
            raise CheckoutFailed("This thread has no checkout.")
        job = Job(
            thread,
            conversation,
            lead="",
            notes=(),
            verdict=None,
            llm={},
            secrets={},
            instructions="",
            network=("none",),
        )
        scratch = SandboxFolder(folder.root / f"reading-{uuid.uuid4().hex}")
        spec = replace(spec_for(self._settings, job, isolation, scratch), shown=str(folder.root))
        shell = LocalShell(lambda: Instance(spec))
        self._open[shell] = conversation
        try:
            with closing(shell):
                yield shell
        finally:
            del self._open[shell]
            folders.remove(scratch.root)

    def end(self, conversation: Conversation | None = None) -> None:
        """End those of one conversation, or all."""
        for shell, owner in self._open.copy().items():
            if conversation in (None, owner):
                shell.close()
