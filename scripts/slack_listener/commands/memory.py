"""`!remember`, `!memory` and `!forget`."""

import re

from slack_listener.commands.command import Command, Report, Resources
from slack_listener.memory import wording
from slack_listener.memory.editor import Editor
from slack_listener.memory.rules import Declined

WHICH_NOTE = "Give one note's number, as in `!forget 3`. `!memory` lists the notes."


def _remember(given: Resources) -> Report:
    text = given.request.decision.argument
    # The command was parsed before any names were known, so its mentions are still ids.
    names = given.slack.names_in([given.request.message])
    named = re.sub(r"(?<=[@#])[A-Z0-9]+", lambda found: names.get(found[0], found[0]), text)
    try:
        return Report(_editor(given).remember(named))
    except Declined as why:
        return Report(str(why))


def _forget(given: Resources) -> Report:
    found = re.fullmatch(r"(?:note )?#?(\d{1,9})[.!`*_]*", given.request.decision.argument, re.I)
    try:
        return Report(_editor(given).forget(int(found[1])) if found else WHICH_NOTE)
    except Declined as why:
        return Report(str(why))


def _list(given: Resources) -> Report:
    return Report(wording.listing(_editor(given).read()))


def _editor(given: Resources) -> Editor:
    return Editor([given.request], given.ledger, given.slack, given.mask, given.now)


REMEMBER = Command(
    "remember",
    help="`!remember TEXT` keeps a note for every thread here, `!memory` lists the notes, and "
    "`!forget N` removes one",
    report=_remember,
)
MEMORY = Command("memory", report=_list)
FORGET = Command("forget", report=_forget)
