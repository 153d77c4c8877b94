"""Attending to a question that is in the thread: its expiry, its reactions and its buttons."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from slack_listener.approvals import decisions, question
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import approvals
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Thread


class ApprovalWatcher:
    def __init__(
        self,
        leased: LeasedThread,
        slack: Workspace,
        clicks_arrive: threading.Event,
        verify: Callable[[], None],
    ) -> None:
        """`verify` brings the record up to date with Slack. It is called before any change."""
        self._leased = leased
        self._poster = slack.poster
        self._directory = slack.directory
        self._clicks_arrive = clicks_arrive
        self._verify = verify

    def expire(self, now: float) -> None:
        self._apply(partial(decisions.expire, now=now))

    def read_reactions(self) -> None:
        approval = self._leased.thread.approval
        if not (approval and approval.ts):
            return
        try:
            reactions = self._poster.reactions(self._leased.key.channel, approval.ts)
            users = {user for each in reactions.values() for user in each}
            groups = {user: self._directory.groups_of(user, approval.deciders) for user in users}
        except Refused as refusal:
            if refusal.code == "message_not_found":
                self._apply(partial(approvals.ask_again, text=question.text(approval)))
        except Unavailable:
            return  # The next look reads them.
        else:
            decide = decisions.decide_by_reactions
            self._apply(partial(decide, reactions=reactions, groups_of=groups.__getitem__))

    def reconcile_buttons(self) -> None:
        """A button is shown only while a tick can receive its click."""
        leased, wanted = self._leased, self._clicks_arrive.is_set()
        approval = leased.thread.approval
        if not (approval and approval.ts and approval.deciders) or approval.has_buttons == wanted:
            return
        self._verify()
        if not leased.thread.approval:
            return
        # They are noted before they are shown, so that they are removed even after a crash.
        leased.apply(approvals.note_buttons, are_shown=True)
        with suppress(Refused, Unavailable):
            action = approval.action if wanted else ""
            text = question.text(approval)
            self._poster.edit(leased.key.channel, approval.ts, text, buttons_for=action)
            leased.apply(approvals.note_buttons, are_shown=wanted)

    def _apply(self, transition: Callable[[Thread], Thread]) -> None:
        """Most looks change nothing, and those cost no read of the thread."""
        if transition(self._leased.thread) != self._leased.thread:
            self._verify()
            if self._leased.thread.approval:
                self._leased.apply(transition)
