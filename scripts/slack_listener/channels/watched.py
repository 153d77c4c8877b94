"""Which channels a listener reads."""

from typing import NamedTuple

from slack_listener.channels.names import ChannelNames
from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.slack.message import Channel, is_direct
from slack_listener.slack.scopes import GROUP_DIRECT_MESSAGES


class Watched(NamedTuple):
    channels: set[str]
    problems: list[str]
    personal: frozenset[str] = frozenset()  # These of the channels are direct messages.


def named_ids(settings: Settings) -> set[str]:
    """The channels that are read whatever Slack says."""
    return {each for each in _named(settings) if not each.startswith("#")}


def resolve(settings: Settings, directory: Directory, names: ChannelNames) -> Watched:
    by_name = [each for each in _named(settings) if each.startswith("#")]
    needs_names = bool(settings.reads_all_joined or by_name or settings.overrides)
    joined = public_and_private(directory) if needs_names else []
    if settings.reads_all_joined:
        channels = {each.id for each in joined}
    elif settings.scope == "all-public":
        public = joined if needs_names else directory.joined("public_channel")
        channels = {each.id for each in public if not each.is_private}
    else:
        channels = named_ids(settings)
    personal = _direct_messages(directory) if settings.direct_messages else frozenset()
    channels |= personal
    if not needs_names:
        return Watched(channels, [], personal)

    joined_ids = {each.id for each in joined}
    current = {f"#{each.name}": each.id for each in joined}
    current |= {each: each for each in joined_ids | channels}
    names.tie(current)
    problems = list(names.table_problems(current))
    for name in by_name:
        meant = joined_ids & {current.get(name), names.tied.get(name)}
        channels |= meant
        if not meant:
            problems.append(
                f"The bot is in no channel named {name}. Check the name, and `/invite @bot` there."
            )
    return Watched(channels, problems, personal)


def can_answer_in(channel: str, directory: Directory) -> bool:
    """Whether the bot can post in a channel that only search has shown."""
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


def _direct_messages(directory: Directory) -> frozenset[str]:
    """Groups are left out for an app that was installed without their scopes."""
    reads_groups = all(each.name in directory.me.scopes for each in GROUP_DIRECT_MESSAGES)
    found = directory.joined("im,mpim" if reads_groups else "im")
    return frozenset(each.id for each in found if each.dm_user != "USLACKBOT")


def _named(settings: Settings) -> tuple[str, ...]:
    return settings.channels if settings.scope in ("single", "list") else ()
