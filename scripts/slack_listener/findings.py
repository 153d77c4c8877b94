"""What a check reports."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from slack_listener.errors import SetupError, Unavailable
from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.workspace import Workspace
from slack_listener.state.records import Records


class Setup(Protocol):
    """What the check of a source or a tool may look at."""

    @property
    def settings(self) -> Settings: ...

    @property
    def slack(self) -> Workspace: ...

    @property
    def records(self) -> Records: ...

    @property
    def channels(self) -> set[str]:
        """Those that the listener reads."""

    def watches(self, channel: str) -> bool:
        """Whether a request there would be found, by a read or by search."""


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(Struct):
    check: str
    level: Level
    text: str


type Check = Callable[[Setup], Iterable[Finding]]


def ok(check: str, text: str) -> Finding:
    return Finding(check, Level.OK, text)


def warn(check: str, text: str) -> Finding:
    return Finding(check, Level.WARN, text)


def fail(check: str, text: str) -> Finding:
    return Finding(check, Level.FAIL, text)


def guarded(check: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """An error fails its own check, and the others still run."""
    try:
        yield from findings
    except (SetupError, Refused, OSError) as error:
        yield fail(check, str(error))
    except Unavailable as fault:
        yield fail(check, f"{fault}. Check the network, and try again.")


def as_lines(findings: Iterable[Finding]) -> list[str]:
    """A text's further lines, such as a program's own output, are indented under its first."""
    signs = {Level.OK: "ok  ", Level.WARN: "warn", Level.FAIL: "FAIL"}
    lines = []
    for each in findings:
        head = f"{signs[each.level]}  {each.check:<12} "
        first, *rest = each.text.strip().splitlines() or [""]
        lines += [head + first, *(f"{' ' * len(head)}| {line}" for line in rest if line.strip())]
    return lines
