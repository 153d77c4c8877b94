"""The Slack adapters of one process, sharing one client."""

from collections.abc import Sequence
from contextlib import suppress

from slack_listener import background
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.settings import Settings
from slack_listener.slack import markup
from slack_listener.slack.client import Client, Refused
from slack_listener.slack.directory import Directory
from slack_listener.slack.files import Files
from slack_listener.slack.message import Message
from slack_listener.slack.posting import Poster
from slack_listener.slack.reading import Reader

CHANNELS_PER_LOOK_UP = 10


class Workspace:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.client = Client(settings, clock)
        self.directory = Directory(self.client, clock)
        self.reader = Reader(self.client, clock, settings)
        self.poster = Poster(self.client, clock)
        self.files = Files(self.client, settings)
        self._settings = settings

    def close(self) -> None:
        """Close the idle connections. A later call would open a new one."""
        self.client.close()

    def names_in(self, messages: Sequence[Message]) -> dict[str, str]:
        """The names of these messages' authors and of all that they mention."""
        if not self._settings.resolve_user_ids:
            return {}
        people = (
            user for each in messages for user in (each.user, *markup.mentions(each.whole_text))
        )
        me = self.directory.me
        others = self.directory.names(each for each in people if each not in me.ids)
        groups = self.directory.group_handles(
            [group for each in messages for group in markup.unnamed_groups(each.whole_text)]
        )
        return others | groups | dict.fromkeys(me.ids, me.name) | self._channel_names(messages)

    def _channel_names(self, messages: Sequence[Message]) -> dict[str, str]:
        mentioned = (
            found for each in messages for found in markup.unnamed_channels(each.whole_text)
        )
        wanted = list(dict.fromkeys(mentioned))[:CHANNELS_PER_LOOK_UP]
        names = background.map_all("channel names", self._public_name, wanted)
        return dict(zip(wanted, names, strict=True))

    def _public_name(self, channel: str) -> str:
        """A private channel keeps its id: the bot may know a name that the thread's readers do not.

        A public one has its id beside its name, because the history tool takes ids.
        """
        with suppress(Refused, Unavailable):
            found = self.directory.channel(channel)
            if found.name and not (found.is_private or found.is_personal):
                return f"{found.name} ({channel})"
        return channel
