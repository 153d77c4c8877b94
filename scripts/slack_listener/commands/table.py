"""Every command. A new one is a file beside this one, and a line here."""

from slack_listener.commands import decide, diff, mute, status, stop
from slack_listener.commands.command import Command, Obeyed

COMMANDS = {
    each.name: each
    for each in (
        stop.STOP,
        status.STATUS,
        diff.DIFF,
        decide.APPROVE,
        decide.DENY,
        mute.MUTE,
        mute.UNMUTE,
        Command("help", lambda given: Obeyed(given.thread, help_text())),
    )
}


def help_text() -> str:
    opening = (
        "Reply in this thread and I carry on, also while I am working. Open a reply with "
        "someone's name and I leave it to them."
    )
    return "\n".join([opening, "", *(f"- {each.help}" for each in COMMANDS.values() if each.help)])
