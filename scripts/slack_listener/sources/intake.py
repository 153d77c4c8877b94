"""From a message to a claim. Every source comes through here."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from msgspec.structs import replace

from slack_listener import logs
from slack_listener.alerts import repeats
from slack_listener.alerts.folding import Folding, is_alert
from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.slack.message import Message
from slack_listener.slack.payloads import UNDATED
from slack_listener.slack.workspace import Workspace
from slack_listener.sources import reactions, refusal, route
from slack_listener.sources.reactions import Ask
from slack_listener.sources.route import ChannelRule
from slack_listener.threads import following
from slack_listener.threads.following import ThreadView
from slack_listener.threads.ledger import Header, Ledger
from slack_listener.threads.request import Decision, Origin, Reason, Request, reaction_id
from slack_listener.times import HOUR_SECONDS

CLAIMS_REMEMBERED = 1000
_LOGGED = (*refusal.WORDS, Reason.BOT_NOT_ALLOWED, Reason.BOT_LOOP)


class Intake:
    def __init__(
        self,
        slack: Workspace,
        ledger: Ledger,
        clock: Clock,
        settings_for: Callable[[str], Settings],
    ) -> None:
        # It is told of each claim that this tick makes, and with None of a request that another
        # tick claimed, unless that is a folded alert.
        self.on_request: Callable[[Message, Request | None], None] = lambda message, claim: None
        self.is_identified = False
        self.is_foreign = False  # The state belongs to another bot.
        self._slack = slack
        self._ledger = ledger
        self._clock = clock
        self._settings_for = settings_for
        self._folding = Folding(ledger)
        self._refusal = refusal.PrivateRefusal(ledger.records, slack.poster)
        self._identifying = threading.Lock()
        self._offering: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._claimed: deque[tuple[str, str]] = deque(maxlen=CLAIMS_REMEMBERED)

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
        rule, directory = self._rule(message.channel), self._slack.directory
        return route.route(message, rule, directory, thread_of or self._view)

    def decide_reaction(self, message: Message) -> tuple[str, Decision] | None:
        """Who asks about the message by a reaction, or else who was the first to be refused."""
        asks = reactions.asks_on(message, self._settings_for(message.channel).trigger_reactions)
        decided = [(ask.user, self._decide_ask(ask)) for ask in asks]
        return max(decided, key=lambda each: each[1].taken, default=None)

    def offer(
        self, message: Message, clicked_action: str = "", *, is_unanswered: bool = False
    ) -> None:
        """Claim the message if it is a request. If this raises, it must be offered again.

        `is_unanswered` says that Slack has just shown no post of ours after it in its thread.
        """
        if route.screen(message, self._rule(message.channel), self._slack.directory.me):
            return
        # A mention comes as two events at once. The second waits, and then costs no call.
        with self._offering.setdefault(f"{message.channel}:{message.ts}", threading.Lock()):
            if (message.channel, message.ts) not in self._claimed.copy():  # Others add to it.
                self._offer(message, clicked_action, is_unanswered)

    def offer_reaction(self, ask: Ask) -> None:
        """Claim it unless its message was asked about. If this raises, it must be offered again."""
        written, request_id = ask.message, reaction_id(ask.message.ts)
        message, decision = written.as_asked_by(ask.user), self._decide_ask(ask)
        if not decision.taken:
            self._ignore(message, decision, is_awaited=True)
        # A claim that slips in after the first was released is found finished by its holder.
        elif not self._ledger.thread(message.thread).finished(request_id):
            request = Request(request_id, Origin.REACTION, message, decision, self._clock.now())
            self._claim(replace(request, written_by=written.author))

    def _offer(self, message: Message, clicked_action: str, is_unanswered: bool) -> None:
        me, now = self._slack.directory.me, self._clock.now()
        is_new = self._note_new_thread(message)
        thread = ThreadView() if is_new else self._view(message)
        decision = self.decide(message, lambda _: thread)
        if decision.reason is Reason.ALREADY_CLAIMED:
            if not thread.folded:
                self.on_request(message, None)
        elif not decision.taken:
            is_call = route.calls_us(message, self._rule(message.channel), me)
            is_fresh = now - message.at < refusal.FRESH_SECONDS
            self._ignore(message, decision, is_awaited=is_call and is_fresh)
        elif is_alert(decision) and repeats.is_marked(message, me):
            return  # It has had its answer, though the state no longer says so.
        elif is_new or self._ledger.is_first_copy(message):
            origin = Origin.CLICK if clicked_action else Origin.MESSAGE
            seen_at = now if is_unanswered else 0.0
            decision = self._fold(message, decision, now)
            self._claim(
                Request(message.ts, origin, message, decision, now, clicked_action, seen_at)
            )

    def _note_new_thread(self, message: Message) -> bool:
        """Note the send of a lone message, and say whether nobody had. Then it has no record.

        Such notes are pruned in time, so this holds only for a young message.
        """
        is_young = self._clock.now() - message.at < HOUR_SECONDS
        is_alone = not (message.is_reply or message.latest_reply)
        if not (is_young and is_alone and self._ledger.is_new_send(message)):
            return False
        # The turn needs the channel's name, which can come while the asker is looked up.
        self._slack.directory.expect_channel(message.channel)
        return True

    def _fold(self, message: Message, decision: Decision, now: float) -> Decision:
        """An alert that is too old to run, or that we have posted under, is left as it is."""
        is_late = now - message.at > self._settings_for(message.channel).catch_up_seconds
        has_post = any(each in message.repliers for each in self._slack.directory.me.ids)
        if not is_alert(decision) or is_late or has_post:
            return decision
        return self._folding.fold(message, decision, now)

    def _claim(self, request: Request) -> None:
        message, decision = request.message, request.decision
        if not self._ledger.claim(request):
            if not decision.investigation:
                self.on_request(message, None)
            return
        self._claimed.append((message.channel, request.id))
        if not (message.is_reply or decision.command or decision.investigation):
            self._ledger.rates.note_early(request)
        logs.info("claimed", thread=message.thread, request=request.id, reason=decision.reason)
        self.on_request(message, request)

    def _ignore(self, message: Message, decision: Decision, *, is_awaited: bool) -> None:
        """`is_awaited` says that its user has just called on us, and is waiting for an answer."""
        if decision.reason in _LOGGED:
            logs.info("ignored", thread=message.thread, ts=message.ts, reason=decision.reason)
        if is_awaited and self._settings_for(message.channel).reply_mode != "none":
            self._refusal.tell_once(message, decision.reason)

    def _decide_ask(self, ask: Ask) -> Decision:
        return route.route_reaction(ask, self._rule(ask.message.channel), self._slack.directory)

    def _view(self, message: Message) -> ThreadView:
        # Claims are read first, so that one that is released in between is found in the record.
        claims = self._ledger.claims(message.thread)
        follow_seconds = self._settings_for(message.channel).follow_seconds
        return following.view(self._ledger.thread(message.thread), claims, message, follow_seconds)

    def _rule(self, channel: str) -> ChannelRule:
        return _rule_of(self._settings_for(channel))


def may_ask(
    directory: Directory, settings_for: Callable[[str], Settings], channel: str, user: str
) -> bool:
    """Whether this person may ask there now. What Slack said of them is minutes old at most."""
    message = Message(channel, UNDATED, UNDATED, user=user)
    is_refused = route.refusal_of(message, _rule_of(settings_for(channel)), directory)
    if is_refused or directory.is_deactivated(user):
        return False
    with suppress(Refused):  # Slack will not say, which does not show that they have left.
        return not directory.channel(channel).is_private or directory.is_in_channel(user, channel)
    return True


def _rule_of(settings: Settings) -> ChannelRule:
    return ChannelRule(
        phrases=settings.phrases,
        trigger=settings.trigger,
        require_trigger=settings.require_trigger,
        allowed=settings.allowed_users + settings.allowed_bots,
        approvers=settings.approvers,
    )
