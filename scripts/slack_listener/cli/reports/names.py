"""People's and channels' names, for tables. Whatever Slack does not name soon keeps its id."""

from collections import Counter
from collections.abc import Iterable
from concurrent.futures import wait
from contextlib import suppress

from slack_listener import background
from slack_listener.cli import terminal
from slack_listener.cli.listener import Listener
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import markup
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory

MOST_LOOK_UPS = 150  # Each is a call to Slack, whose rate limits the ticks share.
AT_ONCE = 25
WAIT_SECONDS = 3


class Names:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._found: dict[str, str] = {}
        self._shown: dict[str, str] = {}
        self._asked: set[str] = set()
        self._can_ask = bool(listener.settings.bot_token)

    def __call__(self, slack_id: str) -> str:
        """One inert line. Anyone can take another's name, so a shared one comes with its id."""
        return self._shown.get(slack_id, slack_id)

    def learn(self, ids: Iterable[str]) -> None:
        """Give the ids that matter most first."""
        new = [each for each in dict.fromkeys(ids) if each and each not in self._asked]
        new = new[: MOST_LOOK_UPS - len(self._asked)]
        if not (new and self._can_ask):
            return
        self._asked.update(new)
        directory = self._listener.slack.directory

        def look_up(slack_id: str) -> None:
            with suppress(Refused, Unavailable, SetupError):
                if self._can_ask:
                    self._found[slack_id] = _name_of(directory, slack_id)

        work = background.start("names", lambda: background.map_all("name", look_up, new, AT_ONCE))
        self._can_ask = not wait([work], WAIT_SECONDS).not_done
        found = {key: terminal.one_line(name) for key, name in self._found.copy().items()}
        uses = Counter(found.values())
        self._shown = {
            key: name if uses[name] == 1 else f"{name} ({key})" for key, name in found.items()
        }

    def in_text(self, text: str) -> str:
        """Text in Slack's markup, as a person reads it."""
        self.learn(markup.mentions(text))
        return markup.readable(text, self)

    def ids_named(self, name: str, among: Iterable[str]) -> list[str]:
        candidates = sorted(among)
        self.learn(candidates)
        return [each for each in candidates if _bare(self._found.get(each, "")) == _bare(name)]


def _name_of(directory: Directory, slack_id: str) -> str:
    if not slack_id.startswith(("C", "D", "G")):
        return directory.names([slack_id]).get(slack_id, slack_id)
    channel = directory.channel(slack_id)
    if channel.dm_user:
        return f"DM with {_name_of(directory, channel.dm_user)}"
    return f"#{channel.name}" if channel.name else slack_id


def _bare(name: str) -> str:
    return name.lstrip("@#").casefold()
