"""The settings that channels really get, so that each distinct case is tried once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from slack_listener.findings import Finding
from slack_listener.settings import Settings

TABLES_NAMED = 3


class Variant(NamedTuple):
    settings: Settings
    prefix: str  # It names the tables of the channel file, and is empty for the common settings.

    @property
    def absent_secrets(self) -> list[str]:
        return [name for name in self.settings.secrets if name not in self.settings.agent_secrets]

    def labelled(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        return (Finding(each.check, each.level, self.prefix + each.text) for each in findings)


def unequipped(settings: Settings) -> Settings:
    """Without all that a turn prepares, so that a fault there fails only its own check."""
    return replace(settings, repositories=(), setup="", mcp_servers=None, skills=(), secrets=())


def table_name(channel: str) -> str:
    return f"[channels.{channel.removeprefix('#')}]"


def distinct(settings: Settings, aspect: Callable[[Settings], object]) -> list[Variant]:
    """One variant for each value that `aspect` takes."""
    own = {table_name(each): settings.for_channel(each) for each in settings.overrides}
    candidates = own if _every_channel_has_a_table(settings) else {"": settings, **own}
    groups: dict[str, list[str]] = {}
    for name, each in candidates.items():
        groups.setdefault(repr(aspect(each)), []).append(name)
    return [Variant(candidates[names[0]], _prefix(names)) for names in groups.values()]


def _every_channel_has_a_table(settings: Settings) -> bool:
    is_closed = settings.scope in ("single", "list") and not settings.direct_messages
    return is_closed and all(each in settings.overrides for each in settings.channels)


def _prefix(names: list[str]) -> str:
    if "" in names:
        return ""
    more = f" and {len(names) - TABLES_NAMED} more" if len(names) > TABLES_NAMED else ""
    return f"{', '.join(names[:TABLES_NAMED])}{more}: "
