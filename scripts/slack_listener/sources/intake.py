"""From a message to a claim. Polling, Socket Mode and the runner's events all come through here."""

from collections.abc import Callable

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.slack.message import Message
from slack_listener.slack.workspace import Workspace
from slack_listener.sources.route import ChannelRule, Decision, Reason, ThreadView, route
from slack_listener.threads import thread as threads
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.thread import Request


class Intake:
    def __init__(self, slack: Workspace, ledger: Ledger, clock: Clock) -> None:
        self.on_request: Callable[[Message, bool], None] = lambda message, is_new: None
        self._slack = slack
        self._ledger = ledger
        self._clock = clock

    def decide(
        self, message: Message, thread_of: Callable[[Message], ThreadView] | None = None
    ) -> Decision:
        """Changes nothing. `thread_of` stands in for the store, to rehearse."""
        rule, directory = _rule(self._slack.settings_for(message.channel)), self._slack.directory
        return route(message, directory.me, rule, thread_of or self._view, directory.standing)

    def offer(self, message: Message, clicked_action: str = "") -> None:
        """Claim the message if it is a request. If this raises, it must be offered again."""
        decision, is_new = self.decide(message), False
        if decision.taken and self._ledger.is_first_copy(message):
            request = Request(message, decision, self._clock.now(), clicked_action=clicked_action)
            if is_new := self._ledger.claim(request):
                logs.info(
                    "claimed", thread=message.thread, request=message.ts, reason=decision.reason
                )
        elif decision.reason in (Reason.NOT_ALLOWED, Reason.BOT_LOOP):
            logs.info("ignored", thread=message.thread, ts=message.ts, reason=decision.reason)
        if decision.taken or decision.reason is Reason.ALREADY_CLAIMED:
            self.on_request(message, is_new)

    def _view(self, message: Message) -> ThreadView:
        # Claims first: one that is released in between is then found in the record.
        claims = self._ledger.claims(message.thread)
        follow_seconds = self._slack.settings_for(message.channel).follow_seconds
        return threads.view(self._ledger.thread(message.thread), claims, message, follow_seconds)


def _rule(settings: Settings) -> ChannelRule:
    return ChannelRule(
        phrases=settings.phrases,
        every_message=settings.trigger == "all",
        require_trigger=settings.require_trigger,
        allowed=settings.allowed_users + settings.allowed_bots,
        approvers=settings.approvers,
    )
