"""Which channels a listener reads."""

from typing import NamedTuple

from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.slack.message import Channel, is_direct


class Scope(NamedTuple):
    channels: set[str]
    problems: list[str]


def named_ids(settings: Settings) -> set[str]:
    """The channels that are in scope whatever Slack says."""
    is_named = settings.scope in ("single", "list")
    return {each for each in settings.channels if is_named and not each.startswith("#")}


def resolve(settings: Settings, directory: Directory) -> Scope:
    channels, problems = named_ids(settings), []
    if settings.scope == "all-public":
        channels = {each.id for each in directory.joined("public_channel")}
    elif settings.searches:
        channels = {each.id for each in public_and_private(directory)}
    elif names := [each for each in settings.channels if each.startswith("#")]:
        joined = {f"#{each.name}": each.id for each in public_and_private(directory)}
        channels |= {joined[name] for name in names if name in joined}
        problems = [
            f"The bot is in no channel named {name}. Check the name, and `/invite @bot` there."
            for name in names
            if name not in joined
        ]
    if settings.direct_messages:
        channels |= {each.id for each in directory.joined("im") if each.dm_user != "USLACKBOT"}
    return Scope(channels, problems)


def can_answer_in(channel: str, directory: Directory) -> bool:
    """For a channel that only search has shown."""
    try:
        found = directory.channel(channel)
    except Refused:
        return False
    may_post_outside = not found.is_private and "chat:write.public" in directory.me.scopes
    return not is_direct(channel) and (found.is_member or may_post_outside)


def public_and_private(directory: Directory) -> list[Channel]:
    try:
        return directory.joined("public_channel,private_channel")
    except Refused as refusal:
        if refusal.code != "missing_scope":
            raise
    return directory.joined("public_channel")
