"""Finding the command that opens a message."""

import re
from collections.abc import Sequence

from slack_listener.commands.table import COMMANDS
from slack_listener.slack import markup
from slack_listener.sources.triggers import fold

_COMMAND = re.compile(
    rf"[\s:,`*_]*[!！]({'|'.join(COMMANDS)})(?![^\W_]|-\w)[\s:,.!`*_]*(.*)", re.I | re.S
)


def parse(text: str, bot_ids: Sequence[str], phrases: Sequence[str]) -> tuple[str, str] | None:
    """The command's name and the words that follow it. A trigger may come first."""
    rest = markup.readable(markup.without_mention(text, *bot_ids)).strip()
    after_phrase = [rest[len(each) :] for each in phrases if fold(rest[: len(each)]) == fold(each)]
    for candidate in (rest, *after_phrase):
        found = _COMMAND.fullmatch(candidate)
        if found and found[1].lower() in COMMANDS:
            return found[1].lower(), found[2].strip()
    return None
