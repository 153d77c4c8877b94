"""Finding the command that opens a message."""

import re
from collections.abc import Sequence

from slack_listener.commands.table import COMMANDS
from slack_listener.slack import markup
from slack_listener.slack.message import Message
from slack_listener.sources.triggers import fold

_COMMAND = re.compile(
    rf"[\s:,`*_]*[!！]({'|'.join(COMMANDS)})(?![^\W_]|-\w)[\s:,.!`*_]*(.*)", re.I | re.S
)
_YES = re.compile(
    r"[\s:,*_]*(?:(?:yes|yep|yeah|yup|y|okay|ok|sure|approved?|lgtm|go ahead|go|do it|proceed"
    r"|\+1|thumbsup|white_check_mark|👍|✅)(?:[\s,]+(?:please|thanks))?[\s:,.!*_]*)+",
    re.I,
)
_YES_CHARACTERS = 40


def parse(text: str, bot_ids: Sequence[str], phrases: Sequence[str]) -> tuple[str, str] | None:
    """The command's name and the words that follow it. A trigger may come first."""
    for candidate in _without_trigger(text, bot_ids, phrases):
        found = _COMMAND.fullmatch(candidate)
        if found and found[1].lower() in COMMANDS:
            return found[1].lower(), found[2].strip()
    return None


def is_bare_yes(message: Message, bot_ids: Sequence[str], phrases: Sequence[str]) -> bool:
    """Whether it is a reply that agrees, and says nothing else."""
    if not message.is_reply or message.files or message.attached:
        return False
    candidates = _without_trigger(message.text, bot_ids, phrases)
    return any(_YES.fullmatch(each) for each in candidates if len(each) <= _YES_CHARACTERS)


def _without_trigger(text: str, bot_ids: Sequence[str], phrases: Sequence[str]) -> list[str]:
    rest = markup.readable(markup.without_mention(text, *bot_ids)).strip()
    after_phrase = [rest[len(each) :] for each in phrases if fold(rest[: len(each)]) == fold(each)]
    return [rest, *after_phrase]
