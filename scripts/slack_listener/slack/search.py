"""Finding threads that may hold a request, wherever the user token can see.

Search lags, merges neighbouring matches and mishandles punctuation. So it only points at
threads; they are then read like any other.
"""

import re
from collections.abc import Iterable, Iterator

from slack_listener.slack import permalink
from slack_listener.slack.client import Client, required
from slack_listener.slack.decoding import count, mapping, mappings, text
from slack_listener.slack.message import Identity, Message
from slack_listener.times import DAY_SECONDS, day

_PAGES = 100  # Slack gives no more pages than this.


def queries(me: Identity, phrases: Iterable[str]) -> list[str]:
    """Phrases go as bare words: `@` defeats the index, and other signs act as modifiers."""
    words = {" ".join(re.findall(r"\w+", phrase.lower())) for phrase in phrases}
    return [*(f"<@{each}>" for each in me.ids), *sorted(filter(None, words))]


def matches(client: Client, query: str, since: float) -> Iterator[Message]:
    """Each match once, with only its place and its text. A workspace's newest come first."""
    seen = set()
    for team_id in client.team_ids():
        for match in _matches_in(client, team_id, query, since):
            # A channel that workspaces share is found in each of them.
            if (match.channel, match.ts) not in seen:
                seen.add((match.channel, match.ts))
                yield match


def _matches_in(client: Client, team_id: str | None, query: str, since: float) -> Iterator[Message]:
    # `after:` excludes the day that it names, in a time zone that we do not know.
    after = day(since - 2 * DAY_SECONDS)
    for page in range(1, _PAGES + 1):
        data = client.call(
            "search.messages", token="user_token", query=f"{query} after:{after}",
            sort="timestamp", sort_dir="desc", count=100, page=page, team_id=team_id,
        )  # fmt: skip
        found = required("search.messages", data, "messages", dict)
        for match in mappings(found.get("matches")):
            try:
                # Only the link says which thread a match is in.
                link = permalink.parse(text(match.get("permalink")))
            except ValueError:
                continue
            if float(link.ts) < since:
                return
            yield Message(link.thread.channel, link.ts, link.thread.ts, text(match.get("text")))
        if page >= count(mapping(found.get("paging")).get("pages")):
            return
