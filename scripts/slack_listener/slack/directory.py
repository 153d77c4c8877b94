"""Who and what is in the workspace."""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Client, Refused, next_cursor, scopes_of
from slack_listener.slack.message import Channel, Identity, Message, Standing

CACHE_SECONDS = 600  # So that a listener without an end notices when a member becomes a guest.
NAMES_PER_LOOK_UP = 40


class Directory:
    def __init__(self, client: Client, clock: Clock) -> None:
        self._client = client
        self._clock = clock
        self._me: Identity | None = None
        self._lock = threading.Lock()
        self._cache: dict[str, tuple[float, dict[str, Any]]] = {}

    @property
    def me(self) -> Identity:
        with self._lock:
            self._me = self._me or self._identify()
            return self._me

    def standing(self, message: Message) -> Standing:
        """Raises if Slack cannot say, so that nobody is refused by a passing fault."""
        if not message.user:
            return Standing.BOT
        user = self._user(message.user)
        if user.get("is_bot") or message.user == "USLACKBOT":
            return Standing.BOT
        teams = {user.get("team_id"), *user.get("enterprise_user", {}).get("teams", [])}
        # `is_stranger` marks only some outsiders. In a Grid, a member's home may be a sibling.
        posted_from_outside = message.team not in ("", self.me.team, self.me.enterprise, *teams)
        if user.get("is_stranger") or self.me.team not in teams or posted_from_outside:
            return Standing.OUTSIDER
        is_guest = user.get("is_restricted") or user.get("is_ultra_restricted")
        return Standing.GUEST if is_guest else Standing.MEMBER

    def names(self, users: Iterable[str]) -> dict[str, str]:
        """Names for as many of these as can be had quickly. The rest keep their ids."""
        wanted = [each for each in dict.fromkeys(users) if each.startswith(("U", "W"))]
        unknown = [each for each in wanted if each not in self._cache][:NAMES_PER_LOOK_UP]
        wanted = [each for each in wanted if each in self._cache] + unknown
        with ThreadPoolExecutor(8) as pool:
            return dict(zip(wanted, pool.map(self._name, wanted), strict=True))

    def channel(self, channel: str, *, fresh: bool = False) -> Channel:
        if fresh:
            self._cache.pop(channel, None)
        return _channel(self._look_up("conversations.info", "channel", channel))

    def joined(self, types: str) -> list[Channel]:
        """The bot's conversations of these comma-separated types."""
        found: list[Channel] = []
        cursor = None
        while cursor != "":
            data = self._client.call(
                "users.conversations", types=types, exclude_archived=True, limit=999, cursor=cursor
            )
            for raw in data["channels"]:
                self._cache[raw["id"]] = self._clock.steady(), {"is_member": True, **raw}
                found.append(self.channel(raw["id"]))
            cursor = next_cursor(data)
        return found

    def _identify(self) -> Identity:
        response = self._client.respond("auth.test")
        if not response.get("bot_id"):
            raise SetupError("SLACK_BOT_TOKEN belongs to a person. Use the app's bot token.")
        return Identity(
            user=response["user_id"],
            bot_id=response["bot_id"],
            team=response.get("team_id", ""),
            name=response.get("user", ""),
            url=response.get("url", ""),
            enterprise=response.get("enterprise_id", "") or "",
            org_wide=bool(response.get("is_enterprise_install")),
            scopes=scopes_of(response),
        )

    def _user(self, user: str) -> dict[str, Any]:
        try:
            return self._look_up("users.info", "user", user)
        except Refused as refusal:
            if refusal.code in ("user_not_found", "user_not_visible"):
                return {}
            raise

    def _name(self, user: str) -> str:
        with suppress(Refused, Unavailable):
            found = self._user(user)
            names = (found.get("profile", {}).get("display_name"), found.get("real_name"))
            return str(next(filter(None, (*names, found.get("name"), user))))
        return user

    def _look_up(self, method: str, kind: str, key: str) -> dict[str, Any]:
        cached = self._cache.get(key)
        if cached is None or self._clock.steady() - cached[0] > CACHE_SECONDS:
            cached = self._clock.steady(), self._client.call(method, **{kind: key})[kind]
            self._cache[key] = cached
        return cached[1]


def _channel(raw: dict[str, Any]) -> Channel:
    is_dm = bool(raw.get("is_im"))
    return Channel(
        id=raw["id"],
        name=raw.get("name", ""),
        team=raw.get("context_team_id", ""),
        is_member=is_dm or bool(raw.get("is_member")),
        is_private=is_dm or bool(raw.get("is_private")),
        is_group_dm=bool(raw.get("is_mpim")),
        dm_user=raw.get("user", "") if is_dm else "",
    )
