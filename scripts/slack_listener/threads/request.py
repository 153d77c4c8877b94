"""A request, as its claim stores it. A change to these types is a change of format."""

import re
from enum import StrEnum

from msgspec import Struct

from slack_listener.slack.message import Message


class Reason(StrEnum):
    MENTION = "mention"
    PHRASE = "phrase"
    EVERY_MESSAGE = "every_message"
    DIRECT_MESSAGE = "direct_message"
    FOLLOW_UP = "follow_up"
    COMMAND = "command"
    SCHEDULE = "schedule"
    BOT_POST = "bot_post"
    REPEAT = "repeat"
    REACTION = "reaction"

    OWN_POST = "own_post"
    HOUSEKEEPING = "housekeeping"
    NO_TRIGGER = "no_trigger"
    MUTED = "muted"
    TO_SOMEONE_ELSE = "to_someone_else"
    NOT_ALLOWED = "not_allowed"
    GUEST = "guest"
    OUTSIDER = "outsider"
    BOT_NOT_ALLOWED = "bot_not_allowed"
    BOT_LOOP = "bot_loop"
    ALREADY_CLAIMED = "already_claimed"


BOT_TURNS_IN_A_ROW = 3

TAKEN = {
    Reason.MENTION: "it mentions the bot",
    Reason.PHRASE: "it has a trigger phrase",
    Reason.EVERY_MESSAGE: "every top-level message in this channel is a request",
    Reason.DIRECT_MESSAGE: "it is a direct message to the bot",
    Reason.FOLLOW_UP: "it continues a thread that the agent is in",
    Reason.COMMAND: "it is a command",
    Reason.SCHEDULE: "it opens a run of a schedule",
    Reason.BOT_POST: "every top-level post of an allowed bot in this channel is a request",
    Reason.REPEAT: "it repeats an alert that has a recent investigation",
    Reason.REACTION: "someone put a trigger reaction on it",
}
IGNORED = {
    Reason.OWN_POST: "a listener posted it",
    Reason.HOUSEKEEPING: "Slack wrote it, not a person",
    Reason.NO_TRIGGER: "it has no mention of the bot and no trigger phrase",
    Reason.MUTED: "its thread is muted, and it has no trigger",
    Reason.TO_SOMEONE_ELSE: "it opens by addressing someone else",
    Reason.NOT_ALLOWED: "its author is not in SLACK_ALLOWED_USERS",
    Reason.GUEST: "its author is a guest who is not in SLACK_ALLOWED_USERS",
    Reason.OUTSIDER: "its author is outside the workspace, and not in SLACK_ALLOWED_USERS",
    Reason.BOT_NOT_ALLOWED: "its author is a bot that is not in SLACK_ALLOWED_BOTS",
    Reason.BOT_LOOP: f"bots made the last {BOT_TURNS_IN_A_ROW} requests in its thread",
    Reason.ALREADY_CLAIMED: "it was claimed already",
}


class Decision(Struct, frozen=True):
    reason: Reason
    command: str | None = None  # The name of a command, without its `!`.
    argument: str = ""
    from_bot: bool = False
    groups: tuple[str, ...] = ()  # Of the user groups that may approve, its author was in these.
    is_bare_yes: bool = False  # It says "yes", "ok" or the like, and nothing else.
    emoji: str = ""  # This reaction made the request.
    investigation: str = ""  # A repeated alert is folded into the thread with this `ts`.
    repeat_number: int = 0  # It is that thread's first repeat, or second, and so on.

    @property
    def taken(self) -> bool:
        return self.reason in TAKEN

    @property
    def because(self) -> str:
        return (TAKEN | IGNORED)[self.reason]


class Origin(StrEnum):
    MESSAGE = "message"
    CLICK = "click"
    RETRY = "retry"
    REACTION = "reaction"
    SCHEDULE = "schedule"  # Its message is the post that opened the run, in its creator's name.
    FORWARDED = "forwarded"  # It is a copy of a command that was given, and answered, elsewhere.


class Scheduled(Struct, frozen=True):
    """What a run of a schedule is to do."""

    number: int
    prompt: str
    is_recurring: bool
    since: float = 0.0  # A recurring run is shown what was said in its channel from this time on.


class Request(Struct, frozen=True, omit_defaults=True):
    """Its id is a Slack timestamp, followed by `-` and a suffix where that is not its own."""

    id: str
    origin: Origin
    message: Message  # For a click, this is the command that the click stands for.
    decision: Decision
    claimed_at: float
    clicked_action: str = ""  # A click, or a forwarded decision, is about this action alone.
    seen_unanswered_at: float = 0.0  # Slack showed no reply under the message at this time.
    scheduled: Scheduled | None = None
    written_by: str = ""  # For a reaction, this is the message's author. Its `user` has reacted.

    @property
    def at(self) -> float:
        return self.message.at

    @property
    def made_at(self) -> float:
        """Slack does not say when a reaction was added, so its claim's time stands for that."""
        return self.claimed_at if self.origin is Origin.REACTION else self.at

    @property
    def asker(self) -> str:
        """Whose share of turns and posts it uses. All bots have one share between them."""
        return BOTS if self.decision.from_bot else self.message.user


BOTS = "bots"


def request_ts(id_or_marker: str) -> str:
    return re.split("[-:]", id_or_marker)[0]


def request_time(id_or_marker: str) -> float:
    return float(request_ts(id_or_marker))


def reaction_id(ts: str) -> str:
    """A message is asked about once, whoever reacts. Its retries are numbered from 1."""
    return f"{ts}-0"


def retry_id(ts: str, number: int) -> str:
    return f"{ts}-{number}"


def retry_number(request_id: str) -> int:
    return int(request_id.partition("-")[2] or 0)
