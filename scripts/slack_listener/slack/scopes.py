"""The Slack app that a set of features needs, and nothing more."""

from typing import Any, NamedTuple


class Features(NamedTuple):
    posts: bool = True
    reacts: bool = False
    approvals: bool = True
    files: bool = True
    private_channels: bool = False
    direct_messages: bool = False
    search: bool = False
    socket_mode: bool = False
    push: bool = False


def bot_scopes(features: Features) -> dict[str, str]:
    """Each scope, with what it is for."""
    posts, private, direct = features.posts, features.private_channels, features.direct_messages
    table = (
        (True, "channels:history", "read public channels"),
        (True, "channels:read", "find and name public channels"),
        (True, "users:read", "tell members from guests and bots"),
        (posts, "chat:write", "answer"),
        (posts and features.search, "chat:write.public", "answer where search finds a request"),
        (features.files, "files:read", "fetch attachments"),
        (posts and features.files, "files:write", "send files"),
        (posts and features.approvals, "reactions:read", "see an approval given by reaction"),
        (features.reacts, "reactions:write", "mark requests as seen and done"),
        (private, "groups:history", "read private channels"),
        (private, "groups:read", "find and name private channels"),
        (direct, "im:history", "read direct messages"),
        (direct, "im:read", "find direct messages"),
        (features.push, "app_mentions:read", "start the runner on a mention"),
    )
    return {scope: purpose for is_needed, scope, purpose in table if is_needed}


def user_scopes(features: Features) -> dict[str, str]:
    scopes = {"search:read": "search", "channels:history": "read a thread that search found"}
    return scopes if features.search else {}


def manifest(name: str, features: Features) -> dict[str, Any]:
    scopes = {"bot": sorted(bot_scopes(features)), "user": sorted(user_scopes(features))}
    app: dict[str, Any] = {
        "display_information": {"name": name, "description": "An agent that answers in threads"},
        "features": {"bot_user": {"display_name": name}},
        "oauth_config": {"scopes": {kind: each for kind, each in scopes.items() if each}},
        # A rotating token would expire within a day.
        "settings": {"socket_mode_enabled": features.socket_mode, "token_rotation_enabled": False},
    }
    if features.direct_messages:
        tab = {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False}
        app["features"]["app_home"] = tab
    if features.socket_mode:
        events = [event for scope, event in _EVENTS.items() if scope in scopes["bot"]]
        app["settings"]["event_subscriptions"] = {"bot_events": events}
        app["settings"]["interactivity"] = {"is_enabled": True}
    return app


_EVENTS = {
    "app_mentions:read": "app_mention",
    "channels:history": "message.channels",
    "groups:history": "message.groups",
    "im:history": "message.im",
    "reactions:read": "reaction_added",
}
