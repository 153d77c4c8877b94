"""Printing other people's words safely."""

import json
import sys
import time
from collections.abc import Callable

import msgspec

from slack_listener.redaction import Mask
from slack_listener.slack import markup

EXCERPT_CHARACTERS = 80

mask = Mask()  # Whoever loads settings teaches it their secrets.


def inert(text: str) -> str:
    """Without secrets, and with escapes spelled out so that no terminal obeys them."""
    return markup.spelled_out(mask(text))


def excerpt(text: str) -> str:
    """One short line. It is masked before it is cut, or half a secret would show."""
    line = " ".join(mask(text).split())
    return line if len(line) <= EXCERPT_CHARACTERS else line[: EXCERPT_CHARACTERS - 1] + "…"


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(at))


def say(*lines: str) -> None:
    print(inert("\n".join(lines)), flush=True)


def complain(text: str) -> None:
    print(inert(text), file=sys.stderr)


def report[T](value: T, as_lines: Callable[[T], list[str]], *, as_json: bool) -> None:
    """One value, for a person or for a script."""
    if as_json:
        print(json.dumps(_masked(msgspec.to_builtins(value)), indent=2))
    else:
        say(*as_lines(value))


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return mask(value) if isinstance(value, str) else value
