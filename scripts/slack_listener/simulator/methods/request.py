"""An authenticated call, and the argument checks that many methods share."""

from base64 import b64decode, b64encode
from dataclasses import dataclass

from ..channel import Channel
from ..loopback import Json
from ..records import Caller, Refusal
from ..workspace import Workspace

CURSOR_PREFIX = "next:"


@dataclass(frozen=True)
class Request:
    workspace: Workspace
    caller: Caller
    args: Json

    @property
    def author(self) -> Json:
        """The fields that mark a message as this caller's."""
        return {
            "user": self.caller.user_id,
            "bot_id": self.caller.bot_id,
            "app_id": self.workspace.app_id,
            "team": self.workspace.team_id,
        }

    def flag(self, name: str) -> bool:
        return str(self.args.get(name)).lower() in ("1", "true")

    def number(self, name: str, default: int) -> int:
        value = str(self.args.get(name, default))
        if not value.isdecimal():
            raise Refusal("invalid_arguments")
        return int(value) or default

    def page_size(self, default: int, maximum: int, name: str = "limit") -> int:
        return min(self.number(name, default), maximum, self.workspace.max_page_size or maximum)

    def cursor(self) -> str:
        """The position that `page_metadata` put in the cursor, or "" on the first page."""
        if self.args.get("cursor", "") in ("", "*"):
            return ""
        try:
            _, position = b64decode(self.args["cursor"]).decode().split(CURSOR_PREFIX)
        except ValueError as error:
            raise Refusal("invalid_cursor") from error
        return position

    def offset(self) -> int:
        position = self.cursor() or "0"
        if not position.isdecimal():
            raise Refusal("invalid_cursor")
        return int(position)

    def channels_in_workspace(self) -> list[Channel]:
        """An organisation's token must name the workspace. Direct messages belong to all."""
        workspace = self.workspace
        team = self.args.get("team_id") if workspace.org_wide else workspace.team_id
        if not team:
            raise Refusal("missing_argument", arg="team_id")
        if team not in workspace.workspaces:
            raise Refusal("team_access_not_granted")
        return [
            each
            for each in workspace.channels.values()
            if each.kind in ("im", "mpim") or (each.team or workspace.team_id) == team
        ]

    def has_joined(self, channel: Channel) -> bool:
        return self.workspace.is_member(channel, self.caller.user_id)

    def can_see(self, channel: Channel) -> bool:
        return channel.kind == "public_channel" or self.has_joined(channel)

    def visible_channel(self, access: str | None = None, name: str = "channel") -> Channel:
        """The channel named in the call. `access` is the scope's suffix: history or read."""
        channel = self.workspace.channels.get(self.args.get(name, ""))
        if channel is None or not self.can_see(channel):
            raise Refusal("channel_not_found")
        if access:
            self.caller.require(f"{channel.scope_prefix}:{access}")
        return channel

    def joined_channel(self, access: str | None = None, name: str = "channel") -> Channel:
        channel = self.visible_channel(access, name)
        if not self.has_joined(channel):
            raise Refusal("not_in_channel")
        return channel

    def writable_channel(self, name: str = "channel") -> Channel:
        posts_anywhere = "chat:write.public" in self.workspace.scopes
        channel = (self.visible_channel if posts_anywhere else self.joined_channel)(name=name)
        if channel.archived:
            raise Refusal("is_archived")
        return channel

    def message_ts(self, channel: Channel, name: str = "ts") -> str:
        ts: str = self.args.get(name, "")
        if ts not in channel.messages:
            raise Refusal("message_not_found")
        return ts

    def own_message_ts(self, channel: Channel, otherwise: str) -> str:
        ts = self.message_ts(channel)
        if channel.messages[ts].get("user") != self.caller.user_id:
            raise Refusal(otherwise)
        return ts


def page_metadata(position: str | int | None) -> Json:
    """Where the next page starts. None means that this one is the last."""
    cursor = "" if position is None else b64encode(f"{CURSOR_PREFIX}{position}".encode()).decode()
    return {"response_metadata": {"next_cursor": cursor}}
