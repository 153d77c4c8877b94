"""`!help`."""

from collections.abc import Sequence

from slack_listener.commands.command import Command, Obeyed


def help_for(commands: Sequence[Command]) -> Command:
    return Command("help", lambda given: Obeyed(given.thread, help_text(commands)))


def help_text(commands: Sequence[Command]) -> str:
    opening = (
        "Reply in this thread and I carry on, also while I am working. Open a reply with "
        "someone's name and I leave it to them."
    )
    return "\n".join([opening, "", *(f"- {each.help}" for each in commands if each.help)])
