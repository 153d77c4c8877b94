"""What a command is. None of them calls the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from slack_listener.agent.interface import Backend
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.ledger import Ledger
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


class Resources(NamedTuple):
    """What a report may use. The thread is as it stood when the report was begun."""

    request: Request
    thread: Thread
    settings: Settings
    ledger: Ledger
    slack: Workspace
    backend: Backend
    mask: Mask
    now: float


class Report(NamedTuple):
    text: str
    files: Mapping[str, bytes] = {}  # They are posted after the text, under these names.


def _leave_to_report(given: Given) -> Obeyed:
    return Obeyed(given.thread, None)


class Command(NamedTuple):
    name: str
    obey: Callable[[Given], Obeyed] = _leave_to_report
    help: str = ""  # This is its line in `!help`, unless another command's line covers it.
    is_for_approvers: bool = False  # Approvers may give it even if they may not ask.
    # An answer that needs the store, Slack or the agent's files is made by this, in the background.
    # It must be safe to repeat, and is repeated if it raises `Unavailable`.
    report: Callable[[Resources], Report] | None = None
