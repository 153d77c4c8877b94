"""Printing other people's words safely."""

import json
import time
from collections.abc import Callable

import msgspec

EXCERPT_CHARACTERS = 80


def inert(text: str) -> str:
    """With escapes and other invisible characters spelled out, so that no terminal obeys them."""
    return "".join(
        each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text
    )


def excerpt(text: str, mask: Callable[[str], str]) -> str:
    """One short line. It is masked before it is cut, or half a secret would show."""
    line = " ".join(mask(text).split())
    return line if len(line) <= EXCERPT_CHARACTERS else line[: EXCERPT_CHARACTERS - 1] + "…"


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(at))


def say(*lines: str) -> None:
    print(inert("\n".join(lines)), flush=True)


def say_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))
