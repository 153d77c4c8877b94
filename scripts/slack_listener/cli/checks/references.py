"""The people, groups and channels that the settings name. A mistyped one fails in silence."""

from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from slack_listener import background
from slack_listener.channels.watched import can_answer_in
from slack_listener.cli.checks import slack_app, variants
from slack_listener.cli.listener import Listener
from slack_listener.findings import Finding, fail, ok, warn
from slack_listener.settings import DEFINITIONS, Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.decoding import mapping
from slack_listener.slack.message import is_user_group
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.wording import count

_LISTS = ("allowed_users", "allowed_bots", "approvers", "history_cross_channel_users")
_UNKNOWN = ("user_not_found", "user_not_visible", "no_such_subteam")


def people(listener: Listener) -> Iterator[Finding]:
    """A bot's own id is left out, as `users.info` does not know it."""
    listed = _places(listener.settings, _LISTS).items()
    places = {each: place for each, place in listed if each.startswith(("U", "W", "S"))}
    faults = background.map_all("people", partial(_fault, listener.slack), places)
    for (account, place), fault in zip(places.items(), faults, strict=True):
        if fault:
            yield Finding(fault.check, fault.level, f"{place}: {account} {fault.text}")
    if places and not any(faults):
        yield ok("people", f"Slack knows the {count(len(places), 'id')} in the settings")


def tables(listener: Listener) -> Iterator[Finding]:
    """The check of channels has named each table that can match no channel at all."""
    settings, read = listener.settings, listener.channels
    for name in settings.overrides:
        table, channel = variants.table_name(name), listener.names.tied.get(name)
        if channel in read:
            yield ok("tables", f"{table} applies to {channel}")
        elif channel:
            fix = "Add it to SLACK_CHANNEL_IDS, or widen SLACK_CHANNEL_SCOPE."
            yield fail("tables", f"{table} has no effect, as that channel is not read. {fix}")
        elif settings.searches:
            yield _table_for_search(listener, name)


def history_channels(listener: Listener) -> Iterator[Finding]:
    settings = listener.settings
    if not any(
        each.history_channels or each.history_allowed_channels for each in settings.variants
    ):
        return
    joined = slack_app.joined(listener).values()
    known = {name: each for each in joined for name in (each.id, f"#{each.name}")}
    for setting in ("history_channels", "history_allowed_channels"):
        for name, place in _places(settings, [setting]).items():
            if name not in known:
                fix = "Check it, and invite the bot there."
                yield fail("history tool", f"{place}: the bot is in no channel {name}. {fix}")
            elif known[name].is_private and setting == "history_channels":
                text = f"{name} is private, and so is never read from elsewhere. Take it out."
                yield fail("history tool", f"{place}: {text}")


def _places(settings: Settings, lists: Iterable[str]) -> dict[str, str]:
    """Each entry of these lists, with the first place where it is written."""
    places: dict[str, str] = {}
    for setting in lists:
        for variant in variants.distinct(settings, attrgetter(setting)):
            for each in getattr(variant.settings, setting):
                places.setdefault(each, variant.prefix + DEFINITIONS[setting].variable)
    return places


def _fault(slack: Workspace, account: str) -> Finding | None:
    try:
        if is_user_group(account):
            members = slack.directory.read_group(account)
            return None if members else warn("people", "is an empty group. Add someone to it.")
        user = mapping(slack.client.call("users.info", user=account).get("user"))
    except Refused as refusal:
        if refusal.code not in _UNKNOWN:
            raise
        return fail("people", "is unknown to Slack. Copy the id again, from its profile.")
    return warn("people", "is deactivated. Name someone else.") if user.get("deleted") else None


def _table_for_search(listener: Listener, name: str) -> Finding:
    """Search also finds requests in public channels that the bot has not joined."""
    table, slack = variants.table_name(name), listener.slack
    channel = name
    if name.startswith("#"):
        public = (
            each
            for team_id in slack.client.team_ids()
            for each in slack.client.listing(
                "conversations.list", "channels", exclude_archived=True, team_id=team_id
            )
        )
        channel = next((each["id"] for each in public if f"#{each.get('name')}" == name), "")
    if channel and can_answer_in(channel, slack.directory):
        return ok("tables", f"{table} applies to {channel}")
    fix = "Check the name, and invite the bot there."
    return fail("tables", f"{table} matches no channel that the bot can answer in. {fix}")
