"""Edits, removals and reactions. They are safe to repeat, and a refusal of one is only logged."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from slack_listener import background, logs
from slack_listener.delivery import find_posted
from slack_listener.delivery.shares import Shares
from slack_listener.delivery.style import ReplyStyle
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Refused
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Edit, Post, Reaction, Removal


class Decorator:
    def __init__(
        self, leased: LeasedThread, slack: Workspace, style: ReplyStyle, shares: Shares
    ) -> None:
        self._leased = leased
        self._channel = leased.key.channel
        self._slack = slack
        self._style = style
        self._shares = shares
        self._acknowledging: list[Future[None]] = []

    def acknowledge(self, requests: Sequence[Request]) -> None:
        """Mark requests as seen. No turn waits for that, and it is not tried again."""
        for request in requests if self._style.reacts else ():
            work = partial(self._acknowledge, request.message.ts)
            self._acknowledging.append(background.start("acknowledge", work))

    def apply(self, item: Edit | Removal | Reaction) -> None:
        try:
            if isinstance(item, Edit):
                self._edit(item)
            elif isinstance(item, Removal):
                self._slack.poster.delete(self._channel, item.ts)
            else:
                self._react(item)
        except Refused as refusal:
            logs.warning("decoration_refused", thread=self._leased.key, error=refusal)

    def _acknowledge(self, ts: str) -> None:
        with suppress(Refused, Unavailable, SetupError):
            self._slack.poster.react(self._channel, ts, self._style.ack)

    def _react(self, reaction: Reaction) -> None:
        wait(self._acknowledging)  # An acknowledgement must not land after its own removal.
        if reaction.add:
            self._shares.take_reaction(self._leased.asker)
        self._slack.poster.react(self._channel, reaction.ts, reaction.name, add=reaction.add)

    def _edit(self, edit: Edit) -> None:
        send = partial(self._slack.poster.edit, marker=edit.marker, covers=edit.covers)
        try:
            send(self._channel, edit.ts, edit.text)
        except Refused as refusal:
            if refusal.code != "message_not_found" or not edit.marker:
                raise
            # The post was a second copy, and has been withdrawn since.
            first = find_posted.keep_one(self._slack, self._leased.key, Post(edit.marker, ""))
            if first:
                send(self._channel, first, edit.text)
