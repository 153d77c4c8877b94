"""Slack's messages, people and channels, as the rest of the listener sees them."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from slack_listener.thread_key import ThreadKey

SLACKBOT = "USLACKBOT"  # It posts reminders and emails, and has no bot id.


class FileKind(StrEnum):
    HOSTED = "hosted"
    STUB = "stub"  # Slack gave only its id, as it does for a file shared over Slack Connect.
    DOCUMENT = "document"  # It is a canvas or an email, which Slack serves as HTML.
    TRANSCRIPT = "transcript"  # It is the whole transcript of the clip that has the same id.
    EXTERNAL = "external"  # It is kept by another service.
    UNAVAILABLE = "unavailable"  # It was deleted, or is hidden from the app.


class File(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    size: int
    mimetype: str
    url: str
    kind: FileKind = FileKind.HOSTED
    is_quoted: bool = False  # It belongs to another message, which this one shares.


class Emoji(Struct, frozen=True):
    """One kind of reaction on a message."""

    name: str  # It has no skin tone.
    users: tuple[str, ...]  # They are in the order in which they reacted.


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
    quoted: str = ""  # The end of `attached` that the author did not write, such as previews.
    deleted: bool = False
    opens_assistant_thread: bool = False  # Slack wrote it, as the root of a chat with the app.
    reactions: tuple[Emoji, ...] = ()
    repliers: tuple[str, ...] = ()  # Slack names up to five of those who replied under it.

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

    @property
    def own_text(self) -> str:
        """The words that may trigger the bot. An app's layout counts, as alerts are all layout."""
        return self.whole_text.removesuffix(self.quoted) if self.bot_id else self.text

    @property
    def digest(self) -> str:
        """It changes with an edit or a deletion, but not when Slack adds a preview.

        `edited_ts` cannot serve for this, because an app's update need not set it.
        """
        words = self.whole_text.removesuffix(self.quoted).rstrip("\n")
        own_files = (each for each in self.files if not each.is_quoted)
        files = sorted({each.id for each in own_files if each.kind is not FileKind.UNAVAILABLE})
        content = "" if self.deleted else repr((words, files))
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def as_asked_by(self, user: str) -> Message:
        """The message as the request of someone who reacted to it, and may not be its author.

        Its words become what is shown with the request, so that they cannot instruct the agent.
        """
        return replace(
            self, user=user, text="", attached=self.whole_text, reactions=(),
            bot_id="", bot_name="", team="", client_id="",
        )  # fmt: skip


class Change(NamedTuple):
    """An edit, or a deletion if `after.deleted` is set."""

    before: Message | None  # Slack does not always say what the message was.
    after: Message


class Reacted(NamedTuple):
    """An event that says who added which reaction to which message."""

    channel: str
    ts: str
    emoji: str
    user: str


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
    has_outsiders: bool = False  # It is shared with another organisation, or about to be.

    @property
    def is_personal(self) -> bool:
        """Whether it is a direct message, with one person or with several."""
        return self.is_group_dm or is_direct(self.id)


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

    @property
    def ids(self) -> tuple[str, str]:
        """A mention may carry either id: some of Slack's mobile clients send the second."""
        return self.user, self.bot_id

    def may(self, scope: str) -> bool:
        """A proxy may drop the header that lists the scopes. Only a call can then tell."""
        return not self.scopes or scope in self.scopes

    def wrote(self, message: Message) -> bool:
        return message.user == self.user or message.bot_id == self.bot_id


def without_skin_tone(emoji: str) -> str:
    return emoji.partition("::")[0]


def is_user_group(id_or_word: str) -> bool:
    return id_or_word.startswith("S")


def is_direct(channel: str) -> bool:
    """Whether it is a one-to-one conversation. A group's id looks like any channel's."""
    return channel.startswith("D")


class Page(NamedTuple):
    messages: list[Message]  # Oldest first.
    more: str  # Slack's cursor, or "" on the last page.


def in_order(pages: Iterable[Page]) -> list[Message]:
    """Each message once, oldest first."""
    found = {each.at: each for page in pages for each in page.messages}
    return [found[at] for at in sorted(found)]
