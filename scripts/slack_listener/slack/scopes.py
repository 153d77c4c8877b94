"""OAuth scopes, and the Slack app that has them. Sources and tools each name their own."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from slack_listener.settings import Settings
from slack_listener.slack.message import is_user_group


class Wanted(NamedTuple):
    """The settings, and what they cannot tell."""

    settings: Settings
    private_channels: bool = False
    socket_mode: bool = False
    push: bool = False

    @property
    def posts(self) -> bool:
        return any(each.reply_mode != "none" for each in self.settings.variants)

    @property
    def reads_private_channels(self) -> bool:
        return self.private_channels or self.settings.reads_all_joined

    @property
    def opens_socket(self) -> bool:
        return self.socket_mode or bool(self.settings.app_token)


class Scope(NamedTuple):
    name: str
    purpose: str
    token: str = "bot"
    is_optional: bool = False  # The listener works without it.


PRIVATE_CHANNELS = (
    Scope("groups:history", "read private channels"),
    Scope("groups:read", "find and name private channels"),
)
GROUP_DIRECT_MESSAGES = (
    Scope("mpim:history", "read group direct messages", is_optional=True),
    Scope("mpim:read", "find group direct messages", is_optional=True),
)

_EVENTS = {
    "app_mentions:read": "app_mention",
    "channels:history": "message.channels",
    "groups:history": "message.groups",
    "im:history": "message.im",
    "mpim:history": "message.mpim",
    "reactions:read": "reaction_added",
}


def user_groups(settings: Settings) -> list[str]:
    listed = {who for each in settings.variants for who in (*each.allowed_users, *each.approvers)}
    return sorted(filter(is_user_group, listed))


def for_answering(wanted: Wanted) -> Iterator[Scope]:
    variants, takes_files = wanted.settings.variants, wanted.settings.file_limit_mb > 0
    yield Scope("users:read", "tell members from guests and bots")
    if user_groups(wanted.settings):
        yield Scope("usergroups:read", "see who is in the user groups that may ask or approve")
    if takes_files:
        yield Scope("files:read", "fetch attachments")
    if not wanted.posts:
        return
    yield Scope("chat:write", "answer")
    if takes_files:
        yield Scope("files:write", "send files")
    if any(each.approval != "never" or each.always_ask for each in variants):
        yield Scope("reactions:read", "see an approval given by reaction")
    if any(each.reply_mode == "thread+reaction" for each in variants):
        yield Scope("reactions:write", "mark requests as seen and done")
    else:
        yield Scope("reactions:write", "answer with a reaction alone", is_optional=True)


def manifest(name: str, wanted: Wanted, scopes: Iterable[Scope]) -> dict[str, Any]:
    by_token: dict[str, list[str]] = {}
    for token, scope in sorted({(each.token, each.name) for each in scopes}):
        by_token.setdefault(token, []).append(scope)
    app: dict[str, Any] = {
        "display_information": {"name": name, "description": "An agent that answers in threads"},
        "features": {"bot_user": {"display_name": name}},
        "oauth_config": {"scopes": by_token},
        # A rotating token would expire within a day.
        "settings": {"socket_mode_enabled": wanted.opens_socket, "token_rotation_enabled": False},
    }
    if wanted.settings.direct_messages:
        tab = {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False}
        app["features"]["app_home"] = tab
    if wanted.opens_socket:
        events = [event for scope, event in _EVENTS.items() if scope in by_token["bot"]]
        app["settings"]["event_subscriptions"] = {"bot_events": events}
        app["settings"]["interactivity"] = {"is_enabled": True}
    return app
