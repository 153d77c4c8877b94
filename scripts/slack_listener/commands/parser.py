"""Finding the command that opens a message."""

import re
import string
from collections.abc import Sequence

from slack_listener.commands.table import COMMANDS
from slack_listener.slack import markup
from slack_listener.slack.message import Message
from slack_listener.slack.payloads import LONGEST_TEXT
from slack_listener.slack.words import fold

_PUNCTUATION = ":,.!`*_"
# Only punctuation that touches the name is dropped, as an argument may begin with `.env`.
_COMMAND = re.compile(
    rf"[\s:,`*_]*+[!！]({'|'.join(COMMANDS)})(?![^\W_]|-\w)[{_PUNCTUATION}]*+[\s:,]*+(.*)",
    re.I | re.S,
)
_BARE = re.compile(
    r"[\s:,*_]*(?:please,?\s+)?(stop|help)(?:(?<=stop)\s+(all))?(?:[\s,]+please)?[\s.!?*_]*",
    re.I | re.A,
)
_YES = re.compile(
    r"[\s:,*_]*(?:(?:yes|yep|yeah|yup|y|okay|ok|sure|approved?|lgtm|go ahead|go|do it|proceed"
    r"|\+1|thumbsup|white_check_mark|👍|✅)(?:[\s,]+(?:please|thanks))?[\s:,.!*_]*)+",
    re.I,
)
_BARE_CHARACTERS = 40


def parse(text: str, bot_ids: Sequence[str], phrases: Sequence[str]) -> tuple[str, str] | None:
    """The command's name and the words that follow it. A trigger may come first."""
    for candidate in _without_trigger(text, bot_ids, phrases):
        found = _COMMAND.fullmatch(candidate)
        if found and found[1].lower() in COMMANDS:
            has_words = found[2].strip(_PUNCTUATION + string.whitespace)
            return found[1].lower(), found[2].strip() if has_words else ""
    return None


def parse_bare(
    message: Message, bot_ids: Sequence[str], phrases: Sequence[str]
) -> tuple[str, str] | None:
    """A "stop" or "help" without its `!`. With a file or more words, it is a request instead."""
    found = _alone(_BARE, message, bot_ids, phrases)
    return (found[1].lower(), found[2] or "") if found else None


def is_command(message: Message, bot_ids: Sequence[str], phrases: Sequence[str]) -> bool:
    """Whether a message that is for the agent is a command, with or without its `!`."""
    return bool(parse(message.text, bot_ids, phrases) or parse_bare(message, bot_ids, phrases))


def is_bare_yes(message: Message, bot_ids: Sequence[str], phrases: Sequence[str]) -> bool:
    """Whether it is a reply that agrees, and says nothing else."""
    return message.is_reply and bool(_alone(_YES, message, bot_ids, phrases))


def _alone(
    pattern: re.Pattern[str], message: Message, bot_ids: Sequence[str], phrases: Sequence[str]
) -> re.Match[str] | None:
    if message.files or message.attached:
        return None
    candidates = _without_trigger(message.text, bot_ids, phrases)
    short = (each for each in candidates if len(each) <= _BARE_CHARACTERS)
    return next(filter(None, map(pattern.fullmatch, short)), None)


def _without_trigger(text: str, bot_ids: Sequence[str], phrases: Sequence[str]) -> list[str]:
    """A text that is longer than any that Slack stores is no command, and is not read."""
    if len(text) > LONGEST_TEXT:
        return []
    rest = markup.readable(markup.without_mention(text, *bot_ids)).strip()
    after_phrase = [rest[len(each) :] for each in phrases if fold(rest[: len(each)]) == fold(each)]
    return [rest, *after_phrase]
