"""What a command is. None of them calls the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from slack_listener.agent.checkout.changes import Diff
from slack_listener.agent.checkout.repositories import Repository
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Thread


class Given(NamedTuple):
    """A command as it was given, with what it may act on."""

    request: Request
    thread: Thread
    queued: Sequence[Request]  # These are the thread's requests that no turn has taken yet.
    now: float


class Obeyed(NamedTuple):
    thread: Thread
    # It is "" if something else serves as the answer, and None if the answer must come later.
    reply: str | None


class Checkouts(NamedTuple):
    """What a report may look at."""

    repositories: Sequence[Repository]
    diff: Callable[[Repository], Diff] | None  # It is None until the thread's first turn.


class Report(NamedTuple):
    text: str
    files: Mapping[str, bytes] = {}  # They are posted after the text, under these names.


class Command(NamedTuple):
    name: str
    obey: Callable[[Given], Obeyed]
    help: str = ""  # This is its line in `!help`, unless another command's line covers it.
    is_for_approvers: bool = False  # Approvers may give it even if they may not ask.
    # An answer that takes time is made by this, in the background. It must be safe to repeat.
    report: Callable[[Checkouts], Report] | None = None
