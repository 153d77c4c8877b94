"""`!mute` and `!unmute`. They take effect in `threads.following`, where routing sees them too."""

from slack_listener.commands.command import Command, Obeyed
from slack_listener.threads import following

MUTED = "Muted. I will answer here only when called. `!unmute` undoes that."
UNMUTED = "Unmuted. I will answer replies here without being called."

MUTE = Command(
    following.MUTE,
    lambda given: Obeyed(given.thread, MUTED),
    "`!mute` makes me answer here only when called; `!unmute` undoes that",
)
UNMUTE = Command(following.UNMUTE, lambda given: Obeyed(given.thread, UNMUTED))
