"""What one turn may read with the `slack` tool. Each check returns its refusal, or ""."""

from collections.abc import Sequence
from typing import NamedTuple

from slack_listener.slack.message import Channel, Identity, is_direct
from slack_listener.threads.request import Origin, Request

ONLY_HERE = (
    "This turn may read only its own conversation. Other channels can be read when a listed "
    "person asks in a direct message."
)
# Every reason gets this one wording, so that a refusal does not tell which channels exist.
NOT_THAT_ONE = "That channel is not one that this turn may read. list_channels shows those."


class Authority(NamedTuple):
    channel: str
    person: str  # This person, if any, may reach other channels in this turn.
    allowed: tuple[str, ...]  # These are ids and #names. With none, all are allowed.


def may_offer_tool(me: Identity) -> bool:
    return bool(me.bot_id and me.team and not me.org_wide)


def authority(
    requests: Sequence[Request], cross_channel_users: Sequence[str], allowed: tuple[str, ...]
) -> Authority:
    """Work it out from the turn's own requests, every one of which must qualify."""
    first = requests[0].message
    qualifies = is_direct(first.channel) and all(
        each.message.user == first.user
        and each.message.user in cross_channel_users
        and not (each.message.bot_id or each.decision.from_bot)
        and each.origin is Origin.MESSAGE
        for each in requests
    )
    return Authority(first.channel, first.user if qualifies else "", allowed)


def refusal_by_settings(grant: Authority, target: str) -> str:
    """What can be ruled out without asking Slack."""
    if target == grant.channel:
        return ""
    if not grant.person:
        return ONLY_HERE
    may_be_named = any(each.startswith("#") for each in grant.allowed)
    unlisted = grant.allowed and target not in grant.allowed and not may_be_named
    return NOT_THAT_ONE if is_direct(target) or unlisted else ""


def refusal_by_facts(grant: Authority, me: Identity, here: Channel, target: Channel) -> str:
    if not grant.person or here.dm_user != grant.person:
        return ONLY_HERE
    is_ours = target.team == me.team and target.is_member
    is_personal = target.dm_user or target.is_group_dm or is_direct(target.id)
    is_listed = not grant.allowed or {target.id, f"#{target.name}"} & set(grant.allowed)
    return "" if is_ours and is_listed and not is_personal else NOT_THAT_ONE
