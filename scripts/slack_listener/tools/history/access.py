"""What one turn may read with the `slack` tool. Each check returns its refusal, or ""."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from slack_listener.settings import Settings
from slack_listener.slack.message import Channel, Identity, Standing, is_direct
from slack_listener.threads.request import Origin, Request

ONLY_HERE = (
    "This turn may read only its own conversation. Other channels can be read when a listed "
    "person asks in a direct message, or when the operator has named them for this channel and "
    "no guest or outsider is asking."
)
# Every reason gets this one wording, so that a refusal does not tell which channels exist.
NOT_THAT_ONE = "That channel is not one that this turn may read. list_channels shows those."
SHARED_WITH_OUTSIDERS = "This channel is shared with another organisation, so it reads no other."

type IsIn = Callable[[str, str], bool]  # It tells whether a person is in a channel.


class Authority(NamedTuple):
    channel: str
    person: str  # This person, if any, may reach other channels in this turn.
    allowed: tuple[str, ...]  # These are ids and #names. With none, all are allowed.
    named: tuple[str, ...] = ()  # These are its `history_channels`, which it reads if public.


def is_on(settings: Settings) -> bool:
    return settings.history_tool or bool(settings.history_channels)


def may_offer_tool(me: Identity) -> bool:
    return bool(me.bot_id and me.team and not me.org_wide)


def authority(
    requests: Sequence[Request], cross_channel_users: Sequence[str], allowed: tuple[str, ...]
) -> Authority:
    """A turn may reach other channels for a person only if all of its requests qualify."""
    first = requests[0].message
    qualifies = is_direct(first.channel) and all(
        each.message.user == first.user
        and each.message.user in cross_channel_users
        and not (each.message.bot_id or each.decision.from_bot)
        and each.origin is Origin.MESSAGE
        for each in requests
    )
    return Authority(first.channel, first.user if qualifies else "", allowed)


def may_read_named(standings: Sequence[Standing]) -> bool:
    """A guest or an outsider cannot open public channels, and must not be shown them."""
    return all(each in (Standing.MEMBER, Standing.BOT) for each in standings)


def refusal_by_settings(grant: Authority, target: str) -> str:
    """What can be ruled out without asking Slack."""
    if target == grant.channel:
        return ""
    if not (grant.person or grant.named):
        return ONLY_HERE
    for_person = grant.person and (not grant.allowed or _may_list(grant.allowed, target))
    is_possible = (for_person or _may_list(grant.named, target)) and not is_direct(target)
    return "" if is_possible else NOT_THAT_ONE


def refusal_by_facts(
    grant: Authority, me: Identity, here: Channel, target: Channel, is_in: IsIn
) -> str:
    """`is_in` costs a call, so it is asked last."""
    if target.team != me.team or not target.is_member or target.is_personal:
        return NOT_THAT_ONE
    if _lists(grant.named, target) and not target.is_private:
        return SHARED_WITH_OUTSIDERS if here.has_outsiders else ""
    is_alone = grant.person and here.dm_user == grant.person
    if not is_alone or (grant.allowed and not _lists(grant.allowed, target)):
        return NOT_THAT_ONE
    return NOT_THAT_ONE if target.is_private and not is_in(grant.person, target.id) else ""


def _may_list(listed: Sequence[str], channel: str) -> bool:
    return any(each == channel or each.startswith("#") for each in listed)


def _lists(listed: Sequence[str], channel: Channel) -> bool:
    return channel.id in listed or f"#{channel.name}" in listed
