"""What a check reports."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from msgspec import Struct

from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack.client import Refused


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(Struct):
    check: str
    level: Level
    text: str


def ok(check: str, text: str) -> Finding:
    return Finding(check, Level.OK, text)


def warn(check: str, text: str) -> Finding:
    return Finding(check, Level.WARN, text)


def fail(check: str, text: str) -> Finding:
    return Finding(check, Level.FAIL, text)


def guarded(check: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """An error fails its own check, and the others still run."""
    try:
        yield from findings
    except (SetupError, Refused, OSError) as error:
        yield fail(check, str(error))
    except Unavailable as fault:
        yield fail(check, f"{fault}. Check the network, and try again.")


def as_lines(findings: Iterable[Finding]) -> list[str]:
    signs = {Level.OK: "ok  ", Level.WARN: "warn", Level.FAIL: "FAIL"}
    return [f"{signs[each.level]}  {each.check:<12} {each.text}" for each in findings]
