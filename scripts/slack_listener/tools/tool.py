"""What a tool that the tick serves is."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from slack_listener.agent.interface import Backend, Conversation, ToolSpec
from slack_listener.clock import Clock
from slack_listener.findings import Check
from slack_listener.redaction import Mask
from slack_listener.settings import Settings
from slack_listener.slack.message import Identity
from slack_listener.slack.scopes import Scope, Wanted
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Request

type Arguments = dict[str, Any]


class Caller(NamedTuple):
    """The turn that calls a tool."""

    thread: ThreadKey
    requests: Sequence[Request]  # In a call, these are the ones that the agent has read.
    settings: Settings
    ledger: Ledger
    clock: Clock
    slack: Workspace
    mask: Mask
    backend: Backend
    conversation: Conversation
    session_end: Future[None]  # Once it is done, nobody waits for the result, and work must stop.
    # Given a name that starts with a letter, and one post's worth of text, the listener posts it in
    # the thread, once a turn for each name. It returns when that is saved, or the session is over.
    say: Callable[[str, str], None]


class Tool(NamedTuple):
    spec: ToolSpec
    is_offered: Callable[[Settings, Identity], bool]
    serve: Callable[[Caller, Arguments], str]  # It runs in the background.
    title: Callable[[Arguments], str]  # The card shows this for a call.
    scopes: Callable[[Wanted], Iterable[Scope]] = lambda wanted: ()
    check: Check = lambda setup: ()
    # The tick holds its effects to what is the thread's own, so `risky` does not ask about it.
    is_contained: bool = False
    # Such a call waits for a person at every level of approval, as its effect outlasts the turn.
    outlasts_turn: Callable[[Arguments], bool] | None = None
    # It is run after a crash, to `say` what a call had done and not yet said.
    recover: Callable[[Caller], None] | None = None
