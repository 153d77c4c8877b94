"""What a command is. None of them calls the model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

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


class Command(NamedTuple):
    name: str
    obey: Callable[[Given], Obeyed]
    help: str = ""  # This is its line in `!help`, unless another command's line covers it.
    is_for_approvers: bool = False  # Approvers may give it even if they may not ask.
