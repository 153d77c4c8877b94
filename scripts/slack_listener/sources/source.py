"""What a source of requests is."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slack_listener.channels.names import ChannelNames
from slack_listener.clock import Clock
from slack_listener.findings import Check
from slack_listener.problems import Problems
from slack_listener.settings import Settings
from slack_listener.slack.message import Message, Reacted, is_direct
from slack_listener.slack.scopes import Scope, Wanted
from slack_listener.slack.workspace import Workspace
from slack_listener.sources import reactions, triggers
from slack_listener.sources.intake import Intake
from slack_listener.sources.polling.cursors import ScanState
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger


class Role(NamedTuple):
    """What a tick is doing just now."""

    is_listening: bool = False  # It takes on new threads.
    is_scanning: bool = False  # It reads Slack steadily, for every tick that has turns running.
    is_bystander: bool = False  # Another tick is listening, so this one is about to end.
    is_stopping: bool = False


@dataclass
class Tick:
    """The tick as its sources see it."""

    settings: Settings
    slack: Workspace
    ledger: Ledger
    names: ChannelNames
    clock: Clock
    problems: Problems
    intake: Intake
    identify: Callable[[], None]
    scan: ScanState
    pushed: Sequence[dict[str, Any]]  # These are the Slack events that started the tick.
    clicks_arrive: threading.Event
    revisit: Callable[[], None]  # It has the waiting approvals looked at.
    wake: Callable[[], None]  # It has `step` called soon.
    is_anyone_listening: Callable[[], bool]
    has_scanned: threading.Event = field(default_factory=threading.Event)
    has_new_channel: threading.Event = field(default_factory=threading.Event)

    def offer_event(self, message: Message, clicked_action: str = "") -> None:
        """An event outside what a poll reads, such as an edit to an old message, is no request."""
        cursor = self.scan.channels.get(message.channel)
        if not (clicked_action or message.marker):
            self.slack.reader.sightings.note_event(message)
            if message.deleted or message.edited_ts:
                self.revisit()  # A waiting action is withdrawn if its request has changed.
        if clicked_action or (cursor and message.at >= cursor.floor and not message.deleted):
            self.intake.offer(message, clicked_action)
        elif not cursor and self._calls_us(message):
            # This may be a first direct message, or a channel that the bot has just joined.
            self.has_new_channel.set()
            self.wake()

    def offer_reaction(self, event: Reacted) -> None:
        """An event shows that the reaction is new, so its message may be of any age."""
        self.revisit()  # It may decide an approval.
        if event.channel not in self.scan.channels or event.user == self.slack.directory.me.user:
            return
        wanted = self.names.settings_for(event.channel).trigger_reactions
        if reactions.is_trigger(event.emoji, wanted):
            message = self.slack.poster.reacted_to(event.channel, event.ts)
            self.intake.offer_reaction(reactions.Ask(message, event.emoji, event.user))

    def _calls_us(self, message: Message) -> bool:
        me = self.slack.directory.me
        is_addressed = is_direct(message.channel) or triggers.mentions_bot(message.own_text, me)
        return is_addressed and not me.wrote(message)


class Source:
    """It offers what it finds to the tick's intake. Only the tick's own thread calls `step`."""

    is_opening = False  # It has a first pass to finish, for which even an idle tick stays.
    is_closing = False  # It is handing over to the next tick, for which this one stays too.

    def step(self, role: Role) -> float:
        """Do what is due without blocking, and return the seconds until more will be."""
        return math.inf

    def follow(self, thread: ThreadKey, request_at: float, *, is_active: bool) -> None:
        """The thread has a request. Any thread may call this."""

    def close(self) -> None:
        """The tick is ending."""


class SourceKind(NamedTuple):
    name: str
    open: Callable[[Tick], Source]
    scopes: Callable[[Wanted], Iterable[Scope]] = lambda wanted: ()
    check: Check = lambda setup: ()
