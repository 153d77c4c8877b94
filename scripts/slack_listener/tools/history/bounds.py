"""Fitting what the `slack` tool read into one bounded result, so that none of it is skipped."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from slack_listener import quoting
from slack_listener.slack import markup
from slack_listener.slack.message import Message
from slack_listener.times import timestamp

Entry = dict[str, Any]


class Limits(NamedTuple):
    name_characters: int = 80
    text_characters: int = 4_000
    files: int = 10
    messages: int = 100
    matches: int = 50
    channels: int = 200
    pages: int = 5
    page_size: int = 200
    result_characters: int = 40_000


class Reading(NamedTuple):
    """An unbroken run of messages, in the order in which they are to be shown."""

    messages: Sequence[Message]
    newest_first: bool
    is_complete: bool


def fit(
    reading: Reading,
    arguments: dict[str, Any],
    wanted: Callable[[Message], bool],
    describe: Callable[[Message], Entry],
    most: int,
    room_characters: int,
) -> Entry:
    """The continuation starts just past the last message shown or ruled out, and no further."""
    entries: list[Entry] = []
    passed, why = "", "" if reading.is_complete else "the limit of pages for one call was reached"
    for message in reading.messages:
        if wanted(message):
            entry = describe(message)
            room_characters -= len(quoting.quote(entry)) + 2
            if why_not := _why_not(message, len(entries), most, room_characters):
                why = why_not
                break
            entries.append(entry)
        passed = message.ts
    if not why:
        return {"messages": entries}
    bound = {"latest" if reading.newest_first else "oldest": passed} if passed else {}
    return {"messages": entries, "left_out_because": why, "continue_with": arguments | bound}


def _why_not(message: Message, shown: int, most: int, room_characters: int) -> str:
    if shown >= most:
        return f"the limit of {most} was reached"
    if room_characters >= 0:
        return ""
    if shown:
        return "the result is full"
    return f"not even one message fits in a result: {message.ts} is too large"


def bound(value: str) -> str:
    """A Slack ts or an ISO time, as a ts. Raises ValueError."""
    if re.fullmatch(r"\d{9,10}(\.\d+)?", value.strip(), re.ASCII):
        return timestamp(float(value))
    moment = datetime.fromisoformat(value.strip().removesuffix(" UTC"))
    return timestamp((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def links_to(text: str, domain: str) -> bool:
    """By where a link leads, not by its label: the domain itself, or a subdomain."""
    wanted = domain.strip().lower().rpartition("://")[2].strip("./").removeprefix("*.")
    without_labels = re.sub(r"\|[^<>]*>", ">", text)
    for link in re.findall(r"https?://[^\s<>]+", without_labels, re.IGNORECASE):
        with suppress(ValueError):
            # Browsers read a backslash as a slash.
            host = urlsplit(markup.unescape(link).replace("\\", "/")).hostname or ""
            if f".{host.rstrip('.')}".endswith(f".{wanted}"):
                return True
    return False
