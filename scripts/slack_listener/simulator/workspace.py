"""A workspace's state, how to set it up, and the writes that people and the app share."""

import itertools
import threading
import time
from collections import defaultdict

from .channel import Channel, ts_at
from .loopback import Json
from .records import Caller, Ephemeral, File, Refusal, Stream, Upload
from .socket_mode import SocketHub

DOMAIN = "https://simulated.slack.com"
COMMON_SCOPES = frozenset(
    {"chat:write", "users:read", "reactions:read", "reactions:write", "files:read", "files:write"}
    | {
        f"{kind}:{access}"
        for kind in ("channels", "groups", "im", "mpim")
        for access in ("history", "read")
    }
)


class Workspace:
    """Everything here is guarded by `lock`. Set-up methods take it; the others expect it held."""

    team_id = "T0SIMULATED"
    app_id = "A0LISTENER"
    bot_id = "B0LISTENER"
    bot_token = "xoxb-0000-simulated-bot-token"
    user_token = "xoxp-0000-simulated-user-token"
    app_token = "xapp-1-simulated-app-token"

    def __init__(self, origin: str) -> None:
        # How Slack behaves. Change any of these at any time.
        self.latency_seconds = 0.0
        self.rate_limits = False
        self.capped = False  # an app distributed outside the Marketplace
        self.scopes = {*COMMON_SCOPES, "app_mentions:read"}
        self.user_scopes = {*COMMON_SCOPES, "search:read"}
        self.clock_offset_seconds = 0.0
        self.search_lag_seconds = 0.0
        self.post_visibility_lag_seconds = 0.0
        self.max_page_size: int | None = None
        self.replies_newest_first = False
        self.streams_enabled = True
        self.stream_lifetime_seconds = 300.0
        self.stream_idle_seconds: float | None = None
        self.stream_size_checked_at_stop = False
        self.drop_events = False
        self.enterprise_id = ""  # Set it to make the workspace part of an Enterprise Grid.
        self.org_wide = False  # The tokens are the organisation's, so some calls need `team_id`.

        self.origin = origin
        self.lock = threading.RLock()
        self.sockets = SocketHub(self.app_id)
        self.workspaces = [self.team_id]  # those of the Grid, this one first
        self.users: dict[str, Json] = {}
        self.user_groups: dict[str, list[str]] = {}
        self.user_group_handles: dict[str, str] = {}
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, File] = {}
        self.streams: dict[tuple[str, str], Stream] = {}  # the open ones
        self.stopped_by_user: set[tuple[str, str]] = set()
        self.buttons: defaultdict[tuple[str, str], dict[str, Json]] = defaultdict(dict)
        self.uploads: list[Upload] = []
        self.ephemerals: list[Ephemeral] = []
        self.pings: list[str] = []
        self._revoked: set[str] = set()
        self._serial = itertools.count(1)
        self.bot_user_id = self.add_user("openhands", bot=True)
        self.users[self.bot_user_id]["profile"]["bot_id"] = self.bot_id
        self.user_token_owner = self.add_user("operator")

    # Set-up

    def add_user(
        self, name: str, *, guest: bool = False, team: str | None = None, bot: bool = False
    ) -> str:
        """Add someone. `team` is a workspace of the Grid, or else another company's."""
        with self.lock:
            user = self.new_id("U")
            profile = {"display_name": name, "real_name": name}
            self.users[user] = {
                "id": user,
                "team_id": team or self.team_id,
                "name": name,
                "real_name": name,
                "deleted": False,
                "tz": "America/Los_Angeles",
                "tz_offset": -28800,
                "is_bot": bot,
                "is_restricted": guest,
                "is_ultra_restricted": False,
                "profile": profile | ({"bot_id": self.new_id("B")} if bot else {}),
            }
            return user

    def add_user_group(self, *users: str) -> str:
        with self.lock:
            group = self.new_id("S")
            self.user_groups[group] = list(users)
            return group

    def add_sibling_workspace(self) -> str:
        """Add another workspace to this one's Enterprise Grid, and return its id."""
        with self.lock:
            self.enterprise_id = self.enterprise_id or "E0SIMULATED"
            self.workspaces.append(self.new_id("T"))
            return self.workspaces[-1]

    def add_channel(
        self, name: str, *, member: bool = True, private: bool = False, team: str = ""
    ) -> str:
        kind = "private_channel" if private else "public_channel"
        return self._add(Channel(self.new_id("C"), name, kind, has_bot=member, team=team))

    def add_dm(self, user: str) -> str:
        return self._add(Channel(self.new_id("D"), "", "im", people=(user,)))

    def add_group_dm(self, *users: str) -> str:
        name = "mpdm-" + "--".join(self.users[user]["name"] for user in users) + "-1"
        # A group DM's id looks like any channel's.
        return self._add(Channel(self.new_id("C"), name, "mpim", people=users))

    def add_file(
        self,
        name: str,
        content: bytes,
        mimetype: str = "application/octet-stream",
        redirect_to: str | None = None,
        **fields: object,
    ) -> Json:
        """An entry for a message's `files`. With `redirect_to`, its download goes to that URL.

        `fields` are added to its description, as for a canvas, a clip or an external file.
        """
        with self.lock:
            file = File(
                self.new_id("F"),
                name,
                mimetype,
                content,
                redirect_to,
                completed=True,
                fields=fields,
            )
            self.files[file.id] = file
            return self.describe_file(file)

    def add_canvas(self, title: str, html: str) -> Json:
        """A canvas downloads as HTML, whose length is not its `size`."""
        with self.lock:
            file = self.add_file(title, html.encode(), "text/html", filetype="quip", mode="quip")
            self.files[file["id"]].fields.update(mimetype="application/vnd.slack-docs", size=1)
            return self.describe_file(self.files[file["id"]])

    def as_stub(self, file: Json) -> Json:
        """A file as events show it in a channel shared over Slack Connect."""
        return {"id": file["id"], "mode": "file_access", "file_access": "check_file_info"}

    def archive(self, channel: str) -> None:
        self.channels[channel].archived = True

    def set_member(self, channel: str, member: bool) -> None:
        self.channels[channel].has_bot = member

    def revoke(self, token: str) -> None:
        self._revoked.add(token)

    def _add(self, channel: Channel) -> str:
        with self.lock:
            self.channels[channel.id] = channel
            return channel.id

    # Identity

    def now(self) -> float:
        return time.time() + self.clock_offset_seconds

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial):010d}"

    def caller(self, token: str) -> Caller:
        if token in self._revoked:
            raise Refusal("token_revoked")
        if token == self.bot_token:
            return Caller("bot", self.bot_user_id, self.bot_id, self.scopes)
        if token == self.user_token:
            # What a person posts through an app carries a bot id, but not that of the app's bot.
            return Caller("user", self.user_token_owner, "B0USERTOKEN", self.user_scopes)
        if token == self.app_token:
            return Caller("app", "", "", {"connections:write"})
        raise Refusal("invalid_auth" if token else "not_authed")

    def is_member(self, channel: Channel, user: str) -> bool:
        if user == self.bot_user_id:
            return channel.has_bot
        return channel.people is None or user in channel.people

    def permalink(self, channel: str, ts: str) -> str:
        with self.lock:
            root = self.channels[channel].messages.get(ts, {}).get("thread_ts")
        link = f"{DOMAIN}/archives/{channel}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={root}&cid={channel}" if root else link

    def describe_file(self, file: File) -> Json:
        url = f"{self.origin}/download/{file.id}"
        return {
            "id": file.id,
            "name": file.name,
            "title": file.name,
            "mimetype": file.mimetype,
            "size": len(file.content or b""),
            "mode": "hosted",
            "url_private": url,
            "url_private_download": url,
        } | file.fields

    # Writes, each with the events that it causes

    def add_message(
        self, channel: Channel, fields: Json, root: str | None, age_seconds: float = 0
    ) -> str:
        ts = channel.unused_ts(self.now() - age_seconds)
        channel.add({"type": "message", "ts": ts, **fields} | ({"thread_ts": root} if root else {}))
        self._remember_buttons(channel, ts)
        self._publish(channel, channel.view(ts))
        if f"<@{self.bot_user_id}" in fields.get("text", "") and channel.kind != "im":
            self._publish(channel, channel.view(ts) | {"type": "app_mention"})
        return ts

    def change_message(self, channel: Channel, ts: str, fields: Json) -> None:
        """Replace the given fields. An empty list removes one."""
        previous = channel.view(ts)
        merged = channel.messages[ts] | fields
        channel.messages[ts] = {name: value for name, value in merged.items() if value != []}
        self._remember_buttons(channel, ts)
        self._publish_change(channel, "message_changed", previous, message=channel.view(ts))

    def edit_message(self, channel: Channel, ts: str, fields: Json) -> None:
        edited = {"user": channel.messages[ts].get("user"), "ts": ts_at(self.now())}
        self.change_message(channel, ts, fields | {"edited": edited})

    def remove_message(self, channel: Channel, ts: str) -> None:
        previous = channel.view(ts)
        channel.remove(ts)
        self.streams.pop((channel.id, ts), None)
        if ts in channel.messages:
            self._publish_change(channel, "message_changed", previous, message=channel.view(ts))
        else:
            self._publish_change(channel, "message_deleted", previous, deleted_ts=ts)

    def set_reaction(self, channel: Channel, ts: str, user: str, name: str, *, on: bool) -> None:
        message = dict(channel.messages[ts])
        users = {each["name"]: each["users"] for each in message.pop("reactions", ())}
        if (user in users.get(name, ())) == on:
            raise Refusal("already_reacted" if on else "no_reaction")
        others = [other for other in users.get(name, ()) if other != user]
        users[name] = [*others, user] if on else others
        reactions = [
            {"name": emoji, "users": ids, "count": len(ids)} for emoji, ids in users.items() if ids
        ]
        channel.messages[ts] = message | ({"reactions": reactions} if reactions else {})
        event = {
            "type": "reaction_added" if on else "reaction_removed",
            "user": user,
            "reaction": name,
            "item": {"type": "message", "channel": channel.id, "ts": ts},
            "item_user": message.get("user"),
            "event_ts": ts_at(self.now()),
        }
        self._publish(channel, event)

    def event_callback(self, channel: Channel, event: Json) -> Json:
        if "ts" in event:
            event = event | {"channel": channel.id, "event_ts": event["ts"]}
        if event["type"] == "message":
            event = event | {"channel_type": channel.scope_prefix.removesuffix("s")}
        return {
            "type": "event_callback",
            "team_id": self.team_id,
            "api_app_id": self.app_id,
            "event": event,
            "event_id": self.new_id("Ev"),
            "event_time": int(self.now()),
            "authorizations": [
                {"team_id": self.team_id, "user_id": self.bot_user_id, "is_bot": True}
            ],
        }

    def _publish(self, channel: Channel, event: Json) -> None:
        if self.sockets.count and channel.has_bot and not self.drop_events:
            self.sockets.send("events_api", self.event_callback(channel, event))

    def _publish_change(
        self, channel: Channel, subtype: str, previous: Json, **fields: object
    ) -> None:
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": ts_at(self.now())}
        self._publish(channel, {**event, "previous_message": previous, **fields})

    def _remember_buttons(self, channel: Channel, ts: str) -> None:
        """A client that has not redrawn yet can still click a button that an edit removed."""
        for block in channel.messages[ts].get("blocks", ()):
            for element in [*block.get("elements", ()), block.get("accessory", {})]:
                if element.get("type") == "button":
                    button = element | {"block_id": block.get("block_id", "")}
                    self.buttons[channel.id, ts][element.get("action_id", "")] = button
