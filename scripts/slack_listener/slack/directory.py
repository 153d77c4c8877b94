"""Who and what is in the workspace."""

import threading
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from slack_listener import background, logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Client, Refused, next_cursor, required, scopes_of
from slack_listener.slack.decoding import Json, mapping, mappings, sequence, text
from slack_listener.slack.message import (
    Channel,
    Identity,
    Message,
    Standing,
    is_direct,
    is_user_group,
)

CACHE_SECONDS = 600  # A listener that never ends must notice when a member becomes a guest.
GROUP_CACHE_SECONDS = 60
NAMES_PER_LOOK_UP = 40


class Directory:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self._clock = clock
        self._me: Identity | None = None
        self._cache: dict[str, tuple[float, Json]] = {}
        self._groups: dict[str, tuple[float, frozenset[str]]] = {}
        self._handles: tuple[float, dict[str, str]] | None = None
        self._asking: dict[str, Future[Json]] = {}
        self._lock = threading.Lock()

    @property
    def me(self) -> Identity:
        self._me = self._me or self._identify()
        return self._me

    def standing(self, message: Message) -> Standing:
        """Raises if Slack cannot say, so that nobody is refused by a passing fault."""
        return self.standing_of(message.user, message.team)

    def standing_of(self, user: str, posted_from: str = "") -> Standing:
        """Someone whose account is deactivated, or unknown, is an outsider."""
        if not user:
            return Standing.BOT
        found = self._user(user)
        if found.get("is_bot") or user == "USLACKBOT":
            return Standing.BOT
        is_gone = found.get("deleted")
        if is_gone or found.get("is_stranger") or not self._is_colleague(found, posted_from):
            return Standing.OUTSIDER
        is_guest = found.get("is_restricted") or found.get("is_ultra_restricted")
        return Standing.GUEST if is_guest else Standing.MEMBER

    def is_deactivated(self, user: str) -> bool:
        return bool(self._user(user).get("deleted"))

    def workspaces_of(self, user: str) -> set[str]:
        """In an Enterprise Grid, a public channel is open only to its own workspace's people."""
        return set(_workspaces(self._user(user)))

    def groups_of(self, user: str, listed: Iterable[str]) -> tuple[str, ...]:
        """The user groups in a list that have this person. A passing fault raises."""
        return tuple(each for each in filter(is_user_group, listed) if user in self._members(each))

    def read_group(self, group: str) -> frozenset[str]:
        data = self._client.call("usergroups.users.list", usergroup=group)
        return frozenset(map(text, required("usergroups.users.list", data, "users", list)))

    def group_handles(self, groups: Collection[str]) -> dict[str, str]:
        """What people type for these user groups. Without `usergroups:read` there are none."""
        if not (groups and self.me.may("usergroups:read")):
            return {}
        if self._handles is None or self._clock.steady() - self._handles[0] > CACHE_SECONDS:
            handles: dict[str, str] = {}
            with suppress(Refused, Unavailable):
                for team_id in self._client.team_ids():
                    listed = self._client.call("usergroups.list", team_id=team_id)
                    for each in mappings(listed.get("usergroups")):
                        handles[text(each.get("id"))] = text(each.get("handle"))
            self._handles = self._clock.steady(), handles
        return {each: self._handles[1][each] for each in groups if self._handles[1].get(each)}

    def names(self, users: Iterable[str]) -> dict[str, str]:
        """Names for as many of these as can be had quickly. The rest keep their ids."""
        wanted = [each for each in dict.fromkeys(users) if each.startswith(("U", "W"))]
        unknown = [each for each in wanted if each not in self._cache][:NAMES_PER_LOOK_UP]
        wanted = [each for each in wanted if each in self._cache] + unknown
        return dict(zip(wanted, background.map_all("names", self._name, wanted), strict=True))

    def time_zone(self, user: str) -> ZoneInfo | None:
        """The zone in a person's Slack profile, if it names one. Raises if Slack cannot say."""
        name = text(self._user(user).get("tz")) if user else ""
        try:
            return ZoneInfo(name)
        except ZoneInfoNotFoundError, ValueError, OSError:
            return None

    def channel(self, channel: str, *, fresh: bool = False) -> Channel:
        if fresh:
            self._cache.pop(channel, None)
        return _channel(self._look_up("conversations.info", "channel", channel))

    def has_outsiders(self, channel: str) -> bool:
        """Whether another organisation reads a channel now. Judge a direct message by its asker."""
        return not is_direct(channel) and self.channel(channel, fresh=True).has_outsiders

    def is_in_channel(self, user: str, channel: str) -> bool:
        """It is never cached, so someone who is removed loses access at once."""
        method, cursor = "conversations.members", None
        while cursor != "":
            data = self._client.call(method, channel=channel, limit=999, cursor=cursor)
            if user in required(method, data, "members", list):
                return True
            cursor = next_cursor(data)
        return False

    def expect_channel(self, channel: str) -> None:
        """Begin a look-up that will soon be needed. If it fails, whoever needs it asks again."""
        if not (is_direct(channel) or self._known(channel)):
            self._ask("conversations.info", "channel", channel)

    def joined(self, types: str) -> list[Channel]:
        """The bot's conversations of these comma-separated types, in all of its workspaces."""
        found: dict[str, Channel] = {}
        for team_id in self._client.team_ids():
            listed = self._client.listing(
                "users.conversations", "channels",
                types=types, exclude_archived=True, team_id=team_id,
            )  # fmt: skip
            for raw in listed:
                described = {"is_member": True, **raw}
                channel = _channel(described)
                if channel.id:
                    self._cache[channel.id] = self._clock.steady(), described
                    found[channel.id] = channel
        return list(found.values())

    def _members(self, group: str) -> frozenset[str]:
        """A group that Slack refuses to show has nobody in it."""
        cached = self._groups.get(group)
        if cached is None or self._clock.steady() - cached[0] > GROUP_CACHE_SECONDS:
            try:
                members = self.read_group(group)
            except Refused as refusal:
                logs.warning("group_unreadable", group=group, error=refusal)
                members = frozenset()
            cached = self._groups[group] = self._clock.steady(), members
        return cached[1]

    def _is_colleague(self, user: Json, posted_from: str) -> bool:
        """Whether someone belongs to our workspace, or to any workspace of our Enterprise Grid.

        Slack's `is_stranger` cannot tell this, because it marks only some outsiders.
        """
        me, in_grid = self.me, mapping(user.get("enterprise_user"))
        organisations = (in_grid.get("enterprise_id"), user.get("enterprise_id"))
        if me.enterprise and me.enterprise in organisations:
            return True
        teams = _workspaces(user)
        return me.team in teams and posted_from in ("", me.enterprise, *teams)

    def _identify(self) -> Identity:
        response = self._client.authentication()
        if not response.get("bot_id"):
            raise SetupError("SLACK_BOT_TOKEN belongs to a person. Use the app's bot token.")
        return Identity(
            user=text(response.get("user_id")),
            bot_id=text(response.get("bot_id")),
            team=text(response.get("team_id")) or text(response.get("enterprise_id")),
            name=text(response.get("user")),
            url=text(response.get("url")),
            enterprise=text(response.get("enterprise_id")),
            org_wide=bool(response.get("is_enterprise_install")),
            scopes=scopes_of(response),
        )

    def _user(self, user: str) -> Json:
        try:
            return self._look_up("users.info", "user", user)
        except Refused as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return {}
            raise

    def _name(self, user: str) -> str:
        with suppress(Refused, Unavailable):
            found = self._user(user)
            names = (mapping(found.get("profile")).get("display_name"), found.get("real_name"))
            return next(filter(None, map(text, (*names, found.get("name"), user))))
        return user

    def _look_up(self, method: str, kind: str, key: str) -> Json:
        return self._known(key) or self._ask(method, kind, key).result()

    def _known(self, key: str) -> Json | None:
        cached = self._cache.get(key)
        return cached[1] if cached and self._clock.steady() - cached[0] <= CACHE_SECONDS else None

    def _ask(self, method: str, kind: str, key: str) -> Future[Json]:
        """Those who ask at the same time share one call, and its failure."""

        def call() -> Json:
            found: Json = required(method, self._client.call(method, **{kind: key}), kind, dict)
            self._cache[key] = self._clock.steady(), found
            return found

        with self._lock:
            if key not in self._asking or self._asking[key].done():
                self._asking[key] = background.start(method, call, on_failure=lambda error: None)
            return self._asking[key]


def _workspaces(user: Json) -> list[str]:
    teams = (user.get("team_id"), *sequence(mapping(user.get("enterprise_user")).get("teams")))
    return list(filter(None, map(text, teams)))


def _channel(raw: Json) -> Channel:
    is_dm = bool(raw.get("is_im"))
    return Channel(
        id=text(raw.get("id")),
        name=text(raw.get("name")),
        team=text(raw.get("context_team_id")),
        is_member=is_dm or bool(raw.get("is_member")),
        is_private=is_dm or bool(raw.get("is_private") or raw.get("is_mpim")),
        is_group_dm=bool(raw.get("is_mpim")),
        dm_user=text(raw.get("user")) if is_dm else "",
        has_outsiders=bool(raw.get("is_ext_shared") or raw.get("is_pending_ext_shared")),
    )
