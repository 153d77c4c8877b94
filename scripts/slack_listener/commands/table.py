"""Every command. A new one is a file beside this one, and a line here."""

from slack_listener.commands import decide, diff, memory, mute, schedules, status, stop, transcript
from slack_listener.commands.command import Command
from slack_listener.commands.help import help_for

_LISTED: tuple[Command, ...] = (
    stop.STOP,
    status.STATUS,
    diff.DIFF,
    transcript.TRANSCRIPT,
    decide.APPROVE,
    decide.DENY,
    mute.MUTE,
    mute.UNMUTE,
    memory.REMEMBER,
    memory.MEMORY,
    memory.FORGET,
    schedules.LIST,
    schedules.CANCEL,
)
COMMANDS = {each.name: each for each in (*_LISTED, help_for(_LISTED))}
