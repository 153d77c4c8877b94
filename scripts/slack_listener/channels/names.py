"""Keeping what the settings say about `#name` with its channel, when that channel is renamed."""

import threading
from collections.abc import Iterator, Mapping
from functools import cached_property

from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.directory import Directory
from slack_listener.state.records import Records

KEY = "names"


class ChannelNames:
    """A name in the settings is tied for good to the first channel that it was seen to mean."""

    def __init__(
        self, settings: Settings, directory: Directory, records: Records, *, saves: bool
    ) -> None:
        self._settings = settings
        self._directory = directory
        self._records = records
        self._saves = saves
        self._lock = threading.Lock()

    def settings_for(self, channel: str) -> Settings:
        settings = self._settings
        tables = [each for each in settings.overrides if each.startswith("#")]
        if any(each not in self.tied for each in tables):
            self.tie({self._name_of(channel): channel})
        for name in (each for each in tables if self.tied.get(each) == channel):
            settings = settings.for_channel(channel, name.removeprefix("#"))
        return settings.for_channel(channel)

    @cached_property
    def tied(self) -> dict[str, str]:
        """Channel ids, by what the settings call them."""
        return self._records.get(KEY, dict[str, str]) or {}

    def tie(self, current: Mapping[str, str]) -> None:
        """`current` gives channel ids by their `#name`, or by that id."""
        used = {*self._settings.overrides, *self._settings.channels}
        with self._lock:
            new = {name: current[name] for name in used & current.keys() - self.tied.keys()}
            if new and self._saves:
                self._records.put(KEY, new | (self._records.get(KEY, dict[str, str]) or {}))
            self.tied = self.tied | new

    def table_problems(self, current: Mapping[str, str]) -> Iterator[str]:
        for name in self._settings.overrides:
            table, tied = f"[channels.{name.removeprefix('#')}]", self.tied.get(name)
            # With search, the bot also answers in channels that it has not joined.
            if tied is None and not self._settings.searches:
                yield (
                    f"{table} matches no channel that the bot is in, so it has no effect. Check "
                    "the name, and `/invite @bot` there."
                )
            elif tied and current.get(name, tied) != tied:
                yield (
                    f"{table} stays with {tied}, which had that name first, and not with "
                    f"{current[name]}, which has it now. Name the table by the id that you mean."
                )

    def _name_of(self, channel: str) -> str:
        try:
            return f"#{self._directory.channel(channel).name}"
        except Refused as refusal:
            if refusal.code != "channel_not_found":
                raise
        return ""
