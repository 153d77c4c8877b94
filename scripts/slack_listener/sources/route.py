"""Whether a message is a request, and why."""

from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec import Struct

from slack_listener.commands import parser, stop
from slack_listener.commands.table import COMMANDS
from slack_listener.slack.message import SLACKBOT, Identity, Message, Standing, is_direct
from slack_listener.sources import reactions, triggers
from slack_listener.threads.following import ThreadView
from slack_listener.threads.request import BOT_TURNS_IN_A_ROW, Decision, Reason

_REFUSALS = {
    Standing.MEMBER: Reason.NOT_ALLOWED,
    Standing.GUEST: Reason.GUEST,
    Standing.OUTSIDER: Reason.OUTSIDER,
    Standing.BOT: Reason.BOT_NOT_ALLOWED,
}


class ChannelRule(Struct, frozen=True):
    phrases: tuple[str, ...] = ()
    trigger: str = "mention"
    require_trigger: bool = False
    allowed: tuple[str, ...] = ("members",)
    approvers: tuple[str, ...] = ()


class People(Protocol):
    """A look-up may cost a call, so it is made only if it could change the outcome."""

    @property
    def me(self) -> Identity: ...

    def standing(self, message: Message) -> Standing: ...

    def groups_of(self, user: str, listed: Iterable[str]) -> tuple[str, ...]: ...


def screen(message: Message, rule: ChannelRule, me: Identity) -> Reason | None:
    """Why it is no request, if that can be told from the message alone."""
    could_ask = message.is_reply or _trigger(message, rule, me)
    return _not_a_subject(message, me) or (None if could_ask else Reason.NO_TRIGGER)


def route(
    message: Message,
    rule: ChannelRule,
    people: People,
    thread_of: Callable[[Message], ThreadView],
) -> Decision:
    me = people.me
    screened = screen(message, rule, me)
    if screened:
        return Decision(screened)
    thread = thread_of(message)
    if thread.claimed:
        return Decision(Reason.ALREADY_CLAIMED)
    trigger = _trigger(message, rule, me)
    command = parser.parse(message.text, me.ids, rule.phrases)
    refusal = None if trigger else _not_a_follow_up(message, rule, thread, bool(command))
    if refusal:
        return Decision(refusal)
    if people.standing(message) is Standing.BOT:
        return _for_bot(message, trigger, rule, thread)
    if trigger is Reason.BOT_POST:  # A person posted it through an app.
        return Decision(Reason.NO_TRIGGER)
    # A bare word is a command only in a message that is for the agent anyway.
    command = command or parser.parse_bare(message, me.ids, rule.phrases)
    return _for_person(message, trigger or Reason.FOLLOW_UP, command, rule, people)


def route_reaction(ask: reactions.Ask, rule: ChannelRule, people: People) -> Decision:
    """Only whoever reacted must be allowed. A bot's reaction never asks, so ours cannot loop."""
    unfit = _not_a_subject(ask.message, people.me)
    if unfit:
        return Decision(unfit)
    asked = ask.message.as_asked_by(ask.user)
    if ask.user == people.me.user or people.standing(asked) is Standing.BOT:
        return Decision(Reason.NO_TRIGGER)
    return Decision(refusal_of(asked, rule, people) or Reason.REACTION, emoji=ask.emoji)


def refusal_of(message: Message, rule: ChannelRule, people: People) -> Reason | None:
    """Why the message's user may not ask. A person does not borrow a listed app's standing."""
    standing = people.standing(message)
    is_listed = message.user in rule.allowed or (
        standing is Standing.MEMBER and "members" in rule.allowed
    )
    is_allowed = is_listed or people.groups_of(message.user, rule.allowed)
    return None if is_allowed else _REFUSALS[standing]


def calls_us(message: Message, rule: ChannelRule, me: Identity) -> bool:
    """Whether it is plainly meant for the agent, unlike the talk in a thread that it follows."""
    is_called = _trigger(message, rule, me) in (Reason.MENTION, Reason.PHRASE)
    is_command = parser.parse(message.text, me.ids, rule.phrases) is not None
    return is_called or is_command or is_direct(message.channel)


def _not_a_subject(message: Message, me: Identity) -> Reason | None:
    if me.wrote(message) or message.marker:
        return Reason.OWN_POST
    return Reason.HOUSEKEEPING if message.housekeeping else None


def _trigger(message: Message, rule: ChannelRule, me: Identity) -> Reason | None:
    if triggers.mentions_bot(message.own_text, me):
        return Reason.MENTION
    if triggers.has_phrase(message.own_text, rule.phrases):
        return Reason.PHRASE
    if message.is_reply:
        return None
    if is_direct(message.channel):
        return Reason.DIRECT_MESSAGE
    if rule.trigger == "all":
        return Reason.EVERY_MESSAGE
    if rule.trigger == "bots" and (message.bot_id or message.user == SLACKBOT):
        return Reason.BOT_POST
    command = parser.parse(message.text, me.ids, rule.phrases)
    return Reason.COMMAND if command and stop.is_stop_all(*command) else None


def _not_a_follow_up(
    message: Message, rule: ChannelRule, thread: ThreadView, is_command: bool
) -> Reason | None:
    direct = is_direct(message.channel)
    if not (thread.followed or direct):
        return Reason.NO_TRIGGER
    if is_command:
        return None
    if thread.muted or (thread.muted is None and rule.require_trigger and not direct):
        return Reason.MUTED
    if not direct and triggers.addresses_someone(message.text):
        return Reason.TO_SOMEONE_ELSE
    return None


def _for_person(
    message: Message,
    reason: Reason,
    command: tuple[str, str] | None,
    rule: ChannelRule,
    people: People,
) -> Decision:
    may_answer_question = message.is_reply or command
    groups = people.groups_of(message.user, rule.approvers) if may_answer_question else ()
    is_approver = message.user in rule.approvers or bool(groups)
    decides = command and COMMANDS[command[0]].is_for_approvers and is_approver
    refusal = None if decides else refusal_of(message, rule, people)
    if refusal:
        return Decision(refusal)
    if command:
        return Decision(Reason.COMMAND, *command, groups=groups)
    is_yes = parser.is_bare_yes(message, people.me.ids, rule.phrases)
    return Decision(reason, groups=groups, is_bare_yes=is_yes)


def _for_bot(
    message: Message, trigger: Reason | None, rule: ChannelRule, thread: ThreadView
) -> Decision:
    """Bots always need a trigger, give no commands, and cannot keep a thread going alone."""
    if trigger is None or trigger is Reason.COMMAND:
        return Decision(Reason.NO_TRIGGER)
    if message.user not in rule.allowed and message.bot_id not in rule.allowed:
        return Decision(Reason.BOT_NOT_ALLOWED)
    if thread.bot_streak >= BOT_TURNS_IN_A_ROW:
        return Decision(Reason.BOT_LOOP)
    return Decision(trigger, from_bot=True)
