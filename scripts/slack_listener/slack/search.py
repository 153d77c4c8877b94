"""Finding threads that may hold a request, wherever the user token can see.

Search lags, merges neighbouring matches and mishandles punctuation. So it only points at
threads; they are then read like any other.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from slack_listener.slack import permalink
from slack_listener.slack.client import Client
from slack_listener.slack.message import Message
from slack_listener.times import DAY_SECONDS, day

_PAGES = 100  # Slack's own limit.


def queries(bot_user: str, phrases: Iterable[str]) -> list[str]:
    """Bare words: `@` defeats the index, and other punctuation would be read as modifiers."""
    words = {" ".join(re.findall(r"\w+", phrase.lower())) for phrase in phrases}
    return [f"<@{bot_user}>", *sorted(filter(None, words))]


def matches(client: Client, query: str, since: float) -> Iterator[Message]:
    """Newest first, each with only its place and its text."""
    # `after:` excludes the day that it names, in a time zone that we do not know.
    after = day(since - 2 * DAY_SECONDS)
    for page in range(1, _PAGES + 1):
        found = client.call(
            "search.messages", token="user_token", query=f"{query} after:{after}",
            sort="timestamp", sort_dir="desc", count=100, page=page,
        )["messages"]  # fmt: skip
        for match in found["matches"]:
            if float(match["ts"]) < since:
                return
            with suppress(ValueError):  # Only the link says which thread a match is in.
                link = permalink.parse(match.get("permalink", ""))
                yield Message(link.thread.channel, link.ts, link.thread.ts, match.get("text", ""))
        if page >= found.get("paging", {}).get("pages", 0):
            return
