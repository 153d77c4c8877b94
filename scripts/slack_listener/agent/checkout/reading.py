"""A sandbox for reading a thread's work, whether or not the thread's own is running."""

import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from slack_listener.agent import folders
from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import LocalShell, Shell
from slack_listener.agent.folders import SandboxFolder, ThreadFolder
from slack_listener.agent.interface import Conversation, Isolation, Job
from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.spec import spec_for
from slack_listener.settings import Settings
from slack_listener.thread_key import ThreadKey


@contextmanager
def reader(settings: Settings, thread: ThreadKey, isolation: Isolation) -> Iterator[Shell]:
    """Git may run what the agent planted, so it gets no secret, no network and no right to write.

    The working directory has the path that the agent knows it by.
    """
    folder = ThreadFolder(settings.state_dir, thread)
    if not folder.work.exists():
        raise CheckoutFailed("This thread has no checkout.")
    job = Job(thread, Conversation(""), "", (), None, {}, {}, "", network=("none",))
    scratch = SandboxFolder(folder.root / f"reading-{uuid.uuid4().hex}")
    spec = replace(spec_for(settings, job, isolation, scratch), shown=str(folder.root))
    try:
        with closing(LocalShell(lambda: Instance(spec))) as shell:
            yield shell
    finally:
        folders.remove(scratch.root)
