"""Printing other people's words safely."""

import json
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Container, Sequence

import msgspec

from slack_listener.redaction import Mask
from slack_listener.slack import markup

EXCERPT_CHARACTERS = 80
INDENT = " " * 8

mask = Mask()  # Whoever loads settings teaches it their secrets.


def inert(text: str) -> str:
    """The text without secrets, and with escapes spelled out so that no terminal obeys them."""
    lines = mask(text).split("\n")
    return "\n".join(line if line.isprintable() else markup.spelled_out(line) for line in lines)


def one_line(text: str) -> str:
    """The whole text, with its line breaks spelled out so that it cannot forge further lines."""
    # It is masked first, as spelling out would hide a secret of several lines from the mask.
    return text if text.isprintable() else markup.spelled_out(mask(text), but="")


def excerpt(text: str) -> str:
    """One short line. It is masked before it is cut, or half a secret would show."""
    line = " ".join(mask(text).split())
    return line if len(line) <= EXCERPT_CHARACTERS else line[: EXCERPT_CHARACTERS - 1] + "…"


def columns(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Lines whose cells are aligned, those in the `right` columns to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)][:-1]
    padded = (f"{{:{'>' if at in right else '<'}{width}}}" for at, width in enumerate(widths))
    line = "  ".join((*padded, "{}"))
    return [line.format(*row).rstrip() for row in rows]


def wrapped(lines: list[str]) -> list[str]:
    """On a terminal, the rest of a long line is indented, so that it cannot pass for a new one."""
    if not sys.stdout.isatty():
        return lines
    width = max(shutil.get_terminal_size().columns, 4 * len(INDENT))
    # They are masked first, as a break would hide a secret from the mask.
    return [part for line in lines for part in _wrap(mask(line), width)]


def _wrap(line: str, width: int) -> list[str]:
    """It counts each character of a line as two cells if any of them takes two."""
    has_wide = not line.isascii() and any(map(_is_wide, line))
    characters = width // 2 if has_wide else width
    if len(line.expandtabs()) <= characters:
        return [line]
    return textwrap.wrap(line, characters, subsequent_indent=INDENT)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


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
