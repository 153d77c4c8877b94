"""Asking about a message by putting an emoji on it."""

from collections.abc import Collection
from typing import NamedTuple

from slack_listener.slack.message import Message, without_skin_tone


class Ask(NamedTuple):
    """One person's trigger reaction on one message."""

    message: Message
    emoji: str
    user: str

    @property
    def name(self) -> str:
        return f"{self.message.ts} {self.emoji} {self.user}"


def is_trigger(emoji: str, trigger_reactions: Collection[str]) -> bool:
    return emoji in map(without_skin_tone, trigger_reactions)


def asks_on(message: Message, trigger_reactions: Collection[str]) -> list[Ask]:
    found = (each for each in message.reactions if is_trigger(each.name, trigger_reactions))
    return [Ask(message, each.name, user) for each in found for user in each.users]
