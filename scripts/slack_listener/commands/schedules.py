"""`!schedules` and `!cancel N`."""

import re

from slack_listener.commands.command import Command, Report, Resources
from slack_listener.schedules.store import Schedules

# The rest of `schedules` is imported when it is used, as every tick loads the commands.


def _list(resources: Resources) -> Report:
    from slack_listener.schedules import people

    store, channel = Schedules(resources.ledger.records), resources.thread.key.channel
    return Report(people.listing(store, channel, resources.slack.directory))


def _cancel(resources: Resources) -> Report:
    from slack_listener.schedules import changes, wording

    typed = resources.request.decision.argument
    number = re.fullmatch(r"(?:schedule\s+)?[#*_`]*(\d{1,9})[\s.!*_`]*", typed, re.IGNORECASE)
    if not number:
        return Report(wording.WHICH)
    try:
        schedule = changes.cancel(resources.ledger, resources.request, int(number[1]))
    except ValueError as error:
        return Report(str(error))
    Schedules(resources.ledger.records).clear(schedule.channel, schedule.number)
    return Report(wording.cancelled(schedule))


LIST = Command(
    "schedules",
    help="`!schedules` lists this channel's schedules, and `!cancel N` ends one",
    report=_list,
)
CANCEL = Command("cancel", report=_cancel)
