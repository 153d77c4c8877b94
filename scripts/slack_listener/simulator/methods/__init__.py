"""The Web API methods, with each one's rate limit, scope and token types."""

from collections.abc import Callable
from typing import NamedTuple

from ..loopback import Json
from . import directory, files, posting, reactions, reading, search, streaming
from .request import Request


class Method(NamedTuple):
    handle: Callable[[Request], Json]
    per_minute: int
    scope: str | None = None  # a scope that depends on the channel is checked by the handler
    tokens: tuple[str, ...] = ("bot", "user")


METHODS = {
    "apps.connections.open": Method(directory.open_socket, 50, "connections:write", ("app",)),
    "auth.test": Method(directory.identify, 300),
    "auth.teams.list": Method(directory.workspaces, 20),
    "users.info": Method(directory.user_info, 100, "users:read"),
    "usergroups.list": Method(directory.groups, 20, "usergroups:read"),
    "usergroups.users.list": Method(directory.group_members, 20, "usergroups:read"),
    "users.conversations": Method(directory.joined_channels, 50),
    "conversations.list": Method(directory.visible_channels, 20),
    "conversations.info": Method(directory.channel_info, 50),
    "conversations.members": Method(directory.members, 100),
    "conversations.history": Method(reading.history, 50),
    "conversations.replies": Method(reading.replies, 50),
    "chat.getPermalink": Method(reading.permalink, 300),
    "chat.postMessage": Method(posting.post, 300, "chat:write"),
    "chat.postEphemeral": Method(posting.post_ephemeral, 100, "chat:write"),
    "chat.update": Method(posting.update, 50, "chat:write"),
    "chat.delete": Method(posting.delete, 50, "chat:write"),
    "chat.startStream": Method(streaming.start, 20, "chat:write", ("bot",)),
    "chat.appendStream": Method(streaming.append, 100, "chat:write", ("bot",)),
    "chat.stopStream": Method(streaming.stop, 20, "chat:write", ("bot",)),
    "reactions.add": Method(reactions.add, 50, "reactions:write"),
    "reactions.remove": Method(reactions.remove, 20, "reactions:write"),
    "reactions.get": Method(reactions.get, 50, "reactions:read"),
    "search.messages": Method(search.messages, 20, "search:read", ("user",)),
    "files.info": Method(files.info, 100, "files:read"),
    "files.delete": Method(files.delete, 50, "files:write"),
    "files.getUploadURLExternal": Method(files.begin_upload, 100, "files:write"),
    "files.completeUploadExternal": Method(files.complete_upload, 100, "files:write"),
}
