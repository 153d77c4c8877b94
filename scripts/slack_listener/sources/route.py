"""Whether a message is a request, and why."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from slack_listener.commands.table import COMMANDS
from slack_listener.slack.message import Identity, Message, Standing, is_direct
from slack_listener.sources import command_parser, triggers
from slack_listener.threads.following import ThreadView
from slack_listener.threads.request import BOT_TURNS_IN_A_ROW, Decision, Reason


class ChannelRule(Struct, frozen=True):
    phrases: tuple[str, ...] = ()
    every_message: bool = False
    require_trigger: bool = False
    allowed: tuple[str, ...] = ("members",)
    approvers: tuple[str, ...] = ()


def route(
    message: Message,
    me: Identity,
    rule: ChannelRule,
    thread_of: Callable[[Message], ThreadView],
    standing_of: Callable[[Message], Standing],
    groups_of: Callable[[str, Iterable[str]], tuple[str, ...]],
) -> Decision:
    """Decide on one message. The look-ups cost a call each, so they are made only at need."""
    if me.wrote(message) or message.marker:
        return Decision(Reason.OWN_POST)
    if message.housekeeping:
        return Decision(Reason.HOUSEKEEPING)
    reason = _trigger(message, me, rule)
    if reason is None and not message.is_reply:
        return Decision(Reason.NO_TRIGGER)
    thread = thread_of(message)
    if thread.claimed:
        return Decision(Reason.ALREADY_CLAIMED)
    command = command_parser.parse(message.text, me.ids, rule.phrases)
    refusal = None if reason else _not_a_follow_up(message, rule, thread, bool(command))
    if refusal:
        return Decision(refusal)

    standing = standing_of(message)
    if standing is Standing.BOT:
        return _for_bot(message, reason, rule, thread)
    # The listed groups are looked up only if they could change the outcome.
    may_answer_question = message.is_reply or command
    groups = groups_of(message.user, rule.approvers) if may_answer_question else ()
    is_approver = message.user in rule.approvers or bool(groups)
    decides = command and COMMANDS[command[0]].is_for_approvers and is_approver
    if not (
        decides or is_allowed(message, standing, rule) or groups_of(message.user, rule.allowed)
    ):
        return Decision(Reason.NOT_ALLOWED)
    if command:
        return Decision(Reason.COMMAND, *command, groups=groups)
    is_yes = command_parser.is_bare_yes(message, me.ids, rule.phrases)
    return Decision(reason or Reason.FOLLOW_UP, groups=groups, is_bare_yes=is_yes)


def is_allowed(message: Message, standing: Standing, rule: ChannelRule) -> bool:
    if standing is Standing.MEMBER and "members" in rule.allowed:
        return True
    # A person who posts through a listed app does not borrow its standing.
    return message.user in rule.allowed or (
        standing is Standing.BOT and message.bot_id in rule.allowed
    )


def _trigger(message: Message, me: Identity, rule: ChannelRule) -> Reason | None:
    if triggers.mentions_bot(message.own_text, me):
        return Reason.MENTION
    if triggers.has_phrase(message.own_text, rule.phrases):
        return Reason.PHRASE
    if not message.is_reply and is_direct(message.channel):
        return Reason.DIRECT_MESSAGE
    if not message.is_reply and rule.every_message:
        return Reason.EVERY_MESSAGE
    return None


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


def _for_bot(
    message: Message, trigger: Reason | None, rule: ChannelRule, thread: ThreadView
) -> Decision:
    """Bots always need a trigger, give no commands, and cannot keep a thread going alone."""
    if trigger is None:
        return Decision(Reason.NO_TRIGGER)
    if not is_allowed(message, Standing.BOT, rule):
        return Decision(Reason.NOT_ALLOWED)
    if thread.bot_streak >= BOT_TURNS_IN_A_ROW:
        return Decision(Reason.BOT_LOOP)
    return Decision(trigger, from_bot=True)
