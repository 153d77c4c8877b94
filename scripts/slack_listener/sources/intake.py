"""From a message to a claim. Every source comes through here."""

import threading
from collections import deque
from collections.abc import Callable
from weakref import WeakValueDictionary

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.slack.message import Message
from slack_listener.slack.payloads import UNDATED
from slack_listener.slack.workspace import Workspace
from slack_listener.sources.route import ChannelRule, is_allowed, route
from slack_listener.threads import following
from slack_listener.threads.following import ThreadView
from slack_listener.threads.ledger import Header, Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request
from slack_listener.times import HOUR_SECONDS

CLAIMS_REMEMBERED = 1000


class Intake:
    def __init__(
        self,
        slack: Workspace,
        ledger: Ledger,
        clock: Clock,
        settings_for: Callable[[str], Settings],
    ) -> None:
        # It is told of each request, with its claim if this tick has just made that.
        self.on_request: Callable[[Message, Request | None], None] = lambda message, claim: None
        self.is_identified = False
        self.is_foreign = False  # The state belongs to another bot.
        self._slack = slack
        self._ledger = ledger
        self._clock = clock
        self._settings_for = settings_for
        self._identifying = threading.Lock()
        self._offering: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._claimed: deque[str] = deque(maxlen=CLAIMS_REMEMBERED)

    def identify(self, header: Header) -> None:
        """Nothing may be claimed until the bot and the time are known, and the state is its own."""
        with self._identifying:
            if self.is_identified:
                return
            me = self._slack.directory.me
            if self._clock.is_disputed:
                self._slack.client.call("auth.test")
            self.is_foreign = header.is_foreign(me)
            self._ledger.belong_to(me, header)
            self.is_identified = True

    def decide(
        self, message: Message, thread_of: Callable[[Message], ThreadView] | None = None
    ) -> Decision:
        """This changes nothing. In a rehearsal, `thread_of` stands in for the store."""
        rule, directory = _rule(self._settings_for(message.channel)), self._slack.directory
        return route(
            message,
            directory.me,
            rule,
            thread_of or self._view,
            directory.standing,
            directory.groups_of,
        )

    def may_ask(self, channel: str, user: str) -> bool:
        """Whether this person may ask there now. What Slack said of them is minutes old at most."""
        rule, directory = _rule(self._settings_for(channel)), self._slack.directory
        message = Message(channel, UNDATED, UNDATED, user=user)
        is_listed = is_allowed(message, directory.standing(message), rule)
        return is_listed or bool(directory.groups_of(user, rule.allowed))

    def offer(
        self, message: Message, clicked_action: str = "", *, is_unanswered: bool = False
    ) -> None:
        """Claim the message if it is a request. If this raises, it must be offered again.

        `is_unanswered` says that Slack has just shown no post of ours after it in its thread.
        """
        name = f"{message.channel}:{message.ts}"
        # A mention comes as two events at once. The second waits, and then costs no call.
        with self._offering.setdefault(name, threading.Lock()):
            self._offer(name, message, clicked_action, is_unanswered)

    def _offer(self, name: str, message: Message, clicked_action: str, is_unanswered: bool) -> None:
        is_new = False

        def view(message: Message) -> ThreadView:
            nonlocal is_new
            if name in self._claimed.copy():  # Another thread may be adding to it.
                return ThreadView(claimed=True)
            is_new = self._opens_new_thread(message)
            if is_new:
                # The turn needs the channel's name, which can come while the asker is looked up.
                self._slack.directory.expect_channel(message.channel)
            return ThreadView() if is_new else self._view(message)

        decision, claim, now = self.decide(message, view), None, self._clock.now()
        if decision.taken and (is_new or self._ledger.is_first_copy(message)):
            origin = Origin.CLICK if clicked_action else Origin.MESSAGE
            seen_at = now if is_unanswered else 0.0
            request = Request(message.ts, origin, message, decision, now, clicked_action, seen_at)
            if self._ledger.claim(request):
                claim = request
                self._claimed.append(name)
                if not (message.is_reply or decision.command):
                    self._ledger.rates.note_early(request)
                logs.info(
                    "claimed", thread=message.thread, request=request.id, reason=decision.reason
                )
        elif decision.reason in (Reason.NOT_ALLOWED, Reason.BOT_LOOP):
            logs.info("ignored", thread=message.thread, ts=message.ts, reason=decision.reason)
        if decision.taken or decision.reason is Reason.ALREADY_CLAIMED:
            self.on_request(message, claim)

    def _opens_new_thread(self, message: Message) -> bool:
        """Then no record need be read. The proof is pruned in time, so it holds only when young."""
        is_young = self._clock.now() - message.at < HOUR_SECONDS
        is_alone = not (message.is_reply or message.latest_reply)
        return is_young and is_alone and self._ledger.is_new_send(message)

    def _view(self, message: Message) -> ThreadView:
        # Claims are read first, so that one that is released in between is found in the record.
        claims = self._ledger.claims(message.thread)
        follow_seconds = self._settings_for(message.channel).follow_seconds
        return following.view(self._ledger.thread(message.thread), claims, message, follow_seconds)


def _rule(settings: Settings) -> ChannelRule:
    return ChannelRule(
        phrases=settings.phrases,
        every_message=settings.trigger == "all",
        require_trigger=settings.require_trigger,
        allowed=settings.allowed_users + settings.allowed_bots,
        approvers=settings.approvers,
    )
