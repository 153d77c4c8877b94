"""Slack's messages, people and channels, as the rest of the listener sees them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from slack_listener.thread_key import ThreadKey


class File(Struct, frozen=True):
    id: str
    name: str
    size: int
    mimetype: str
    url: str


class Message(Struct, frozen=True, omit_defaults=True):
    channel: str
    ts: str
    thread_ts: str  # Its own `ts`, for a top-level message.
    text: str = ""  # What the author typed, in Slack's markup.
    attached: str = ""  # What else a reader sees: layout blocks, attachments, previews.
    user: str = ""
    bot_id: str = ""  # Also set when a person posts through an app.
    bot_name: str = ""
    team: str = ""
    files: tuple[File, ...] = ()
    edited_ts: str = ""
    latest_reply: str = ""
    client_id: str = ""
    marker: str = ""  # Set on what a listener posted.
    covers: tuple[str, ...] = ()  # The ids of the requests that such a post answers.
    is_plan: bool = False  # It is, or was, a stream of task cards.
    housekeeping: bool = False  # Slack's own wording: joins, topic changes, tombstones.

    @property
    def thread(self) -> ThreadKey:
        return ThreadKey(self.channel, self.thread_ts)

    @property
    def at(self) -> float:
        return float(self.ts)

    @property
    def is_reply(self) -> bool:
        return self.thread_ts != self.ts

    @property
    def author(self) -> str:
        return self.user or self.bot_id

    @property
    def whole_text(self) -> str:
        return "\n".join(filter(None, (self.text, self.attached)))


class Standing(StrEnum):
    MEMBER = "member"
    GUEST = "guest"
    OUTSIDER = "outsider"
    BOT = "bot"


class Channel(Struct, frozen=True):
    id: str
    name: str = ""
    team: str = ""
    is_member: bool = False
    is_private: bool = False
    is_group_dm: bool = False
    dm_user: str = ""  # The other party, in a one-to-one conversation.


class Identity(Struct, frozen=True):
    """The bot that the token belongs to."""

    user: str
    bot_id: str
    team: str
    name: str = ""
    url: str = ""
    enterprise: str = ""
    org_wide: bool = False
    scopes: frozenset[str] = frozenset()

    def wrote(self, message: Message) -> bool:
        return message.user == self.user or message.bot_id == self.bot_id


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


class Page(NamedTuple):
    messages: list[Message]  # Oldest first.
    more: str  # Slack's cursor, or "" on the last page.


def in_order(pages: Iterable[Page]) -> list[Message]:
    """Each message once, oldest first."""
    found = {each.at: each for page in pages for each in page.messages}
    return [found[at] for at in sorted(found)]
