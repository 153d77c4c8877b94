"""The Slack adapters of one process, sharing one client."""

from collections.abc import Sequence

from slack_listener.clock import Clock
from slack_listener.settings import Settings
from slack_listener.slack import markup
from slack_listener.slack.client import Client
from slack_listener.slack.directory import Directory
from slack_listener.slack.files import Files
from slack_listener.slack.message import Message
from slack_listener.slack.posting import Poster
from slack_listener.slack.reading import Reader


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
        """The names of these messages' authors and of the people whom they mention."""
        if not self._settings.resolve_user_ids:
            return {}
        people = (
            user for each in messages for user in (each.user, *markup.mentions(each.whole_text))
        )
        me = self.directory.me
        others = self.directory.names(each for each in people if each not in me.ids)
        return others | dict.fromkeys(me.ids, me.name)
