"""Whether a message is a request, and why."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct

from slack_listener.slack import markup
from slack_listener.slack.message import Identity, Message, Standing, is_direct
from slack_listener.sources import triggers
from slack_listener.sources.triggers import Command

BOT_TURNS_IN_A_ROW = 3


class Reason(StrEnum):
    MENTION = "mention"
    PHRASE = "phrase"
    EVERY_MESSAGE = "every_message"
    DIRECT_MESSAGE = "direct_message"
    FOLLOW_UP = "follow_up"
    COMMAND = "command"

    OWN_POST = "own_post"
    HOUSEKEEPING = "housekeeping"
    NO_TRIGGER = "no_trigger"
    MUTED = "muted"
    TO_SOMEONE_ELSE = "to_someone_else"
    NOT_ALLOWED = "not_allowed"
    BOT_LOOP = "bot_loop"
    ALREADY_CLAIMED = "already_claimed"


TAKEN = {
    Reason.MENTION: "it mentions the bot",
    Reason.PHRASE: "it has a trigger phrase",
    Reason.EVERY_MESSAGE: "every top-level message in this channel is a request",
    Reason.DIRECT_MESSAGE: "it is a direct message to the bot",
    Reason.FOLLOW_UP: "it continues a thread that the agent is in",
    Reason.COMMAND: "it is a command",
}
IGNORED = {
    Reason.OWN_POST: "a listener posted it",
    Reason.HOUSEKEEPING: "Slack wrote it, not a person",
    Reason.NO_TRIGGER: "it has no mention of the bot and no trigger phrase",
    Reason.MUTED: "its thread is muted, and it has no trigger",
    Reason.TO_SOMEONE_ELSE: "it opens by addressing someone else",
    Reason.NOT_ALLOWED: "its author is not in SLACK_ALLOWED_USERS or SLACK_ALLOWED_BOTS",
    Reason.BOT_LOOP: f"bots made the last {BOT_TURNS_IN_A_ROW} requests in its thread",
    Reason.ALREADY_CLAIMED: "it was claimed already",
}


class ChannelRule(Struct, frozen=True):
    phrases: tuple[str, ...] = ()
    every_message: bool = False
    require_trigger: bool = False
    allowed: tuple[str, ...] = ("members",)
    approvers: tuple[str, ...] = ()


class ThreadView(Struct, frozen=True):
    """A thread as it stood when a message arrived."""

    followed: bool = False
    muted: bool | None = None  # None: nobody has said.
    bot_streak: int = 0
    claimed: bool = False  # This very message was.


class Decision(Struct, frozen=True):
    reason: Reason
    command: Command | None = None
    argument: str = ""
    from_bot: bool = False

    @property
    def taken(self) -> bool:
        return self.reason in TAKEN

    @property
    def because(self) -> str:
        return (TAKEN | IGNORED)[self.reason]


def route(
    message: Message,
    me: Identity,
    rule: ChannelRule,
    thread_of: Callable[[Message], ThreadView],
    standing_of: Callable[[Message], Standing],
) -> Decision:
    """Decide on one message. The two look-ups cost a call each, so they are made only at need."""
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
    command = triggers.command(message.text, me.user, rule.phrases)
    if reason is None and (refusal := _not_a_follow_up(message, rule, thread, bool(command))):
        return Decision(refusal)

    standing = standing_of(message)
    if standing is Standing.BOT:
        return _for_bot(message, reason, rule, thread)
    decides = command and command[0] in (Command.APPROVE, Command.DENY)
    if not (is_allowed(message, standing, rule) or (decides and message.user in rule.approvers)):
        return Decision(Reason.NOT_ALLOWED)
    return Decision(Reason.COMMAND, *command) if command else Decision(reason or Reason.FOLLOW_UP)


def is_allowed(message: Message, standing: Standing, rule: ChannelRule) -> bool:
    if standing is Standing.MEMBER and "members" in rule.allowed:
        return True
    # A person who posts through a listed app does not borrow its standing.
    return message.user in rule.allowed or (
        standing is Standing.BOT and message.bot_id in rule.allowed
    )


def _trigger(message: Message, me: Identity, rule: ChannelRule) -> Reason | None:
    # Alerts keep their words in attachments. On a person's message, those are others' words.
    text = message.whole_text if message.bot_id else message.text
    if me.user in markup.mentions(text):
        return Reason.MENTION
    if triggers.has_phrase(text, rule.phrases):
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
