"""Message search, with the blind spots that make it a poor change feed."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from ..channel import Channel, between, ts_at
from ..loopback import Json
from ..records import Refusal
from .directory import describe
from .request import Request, page_metadata

TERM = re.compile(r'"[^"]*"|\S+')
NEIGHBOUR_SECONDS = 60
MAX_PAGES = 100
NOTHING = re.compile(r"(?!)")


@dataclass
class Query:
    latest: str
    oldest: str = ""
    channel: str | None = None
    patterns: list[re.Pattern[str]] = field(default_factory=list)

    def matches(self, message: Json) -> bool:
        by_person = "bot_id" not in message or "client_msg_id" in message
        return by_person and all(pattern.search(message["text"]) for pattern in self.patterns)


def messages(request: Request) -> Json:
    query = _parse(request)
    found = [
        (channel, channel.messages[ts])
        for channel in request.channels_in_workspace()
        if request.can_see(channel) and query.channel in (None, channel.name, channel.id)
        for timeline in (channel.timeline, *channel.replies.values())
        for ts in _collapsed_matches(channel, timeline, query)
    ]
    by_time = request.args.get("sort") == "timestamp"
    found.sort(  # the stand-in for a score favours short messages
        key=lambda match: float(match[1]["ts"]) if by_time else -len(match[1]["text"]),
        reverse=request.args.get("sort_dir") != "asc",
    )
    size = request.page_size(default=20, maximum=100, name="count")
    reachable = found[: MAX_PAGES * size]
    start = request.offset() or (request.number("page", 1) - 1) * size
    pages = math.ceil(len(reachable) / size)
    results = {
        "total": len(found),
        "matches": [_describe(request, *match) for match in reachable[start : start + size]],
        "paging": {"count": size, "total": len(found), "page": start // size + 1, "pages": pages},
    }
    following = start + size if start + size < len(reachable) else None
    metadata = page_metadata(following) if "cursor" in request.args else {}
    return {"query": request.args["query"], "messages": results} | metadata


def _parse(request: Request) -> Query:
    terms = TERM.findall(request.args.get("query", ""))
    if not terms:
        raise Refusal("no_query")
    query = Query(latest=ts_at(request.workspace.now() - request.workspace.search_lag_seconds))
    for term in terms:
        match term.split(":", 1):
            case ["after", day]:  # the named day is excluded
                query.oldest = _midnight(day, days_later=1)
            case ["before", day]:
                query.latest = min(query.latest, _midnight(day))
            case ["in", channel]:
                query.channel = channel.strip("<#>").partition("|")[0]
            case _:
                query.patterns.append(_pattern(term))
    return query


def _midnight(day: str, days_later: int = 0) -> str:
    try:
        start = datetime.fromisoformat(day).replace(tzinfo=UTC)
    except ValueError as error:
        raise Refusal("invalid_arguments") from error
    return ts_at((start + timedelta(days=days_later)).timestamp())


def _pattern(term: str) -> re.Pattern[str]:
    """`@word` finds nothing, and nor does a quoted mention; `word` and a bare `<@U…>` work."""
    if term.startswith("@") or (term.startswith('"') and "@" in term):
        return NOTHING
    if term.startswith("<"):
        return re.compile(re.escape(term.removesuffix(">")) + "[|>]")
    words = re.escape(term.strip('"'))
    return re.compile(rf"(?<![a-z0-9]){words}(?![a-z0-9])", re.IGNORECASE)


def _collapsed_matches(channel: Channel, timeline: list[str], query: Query) -> Iterator[str]:
    """Of matches that directly follow one another within a minute, only the newest is found."""
    newer_match = math.inf
    for position in reversed(between(timeline, query.oldest, query.latest, inclusive=True)):
        message = channel.messages[timeline[position]]
        if timeline is channel.timeline and "thread_ts" in message:
            continue  # a broadcast is found through its thread
        if not query.matches(message):
            newer_match = math.inf
        elif newer_match - float(message["ts"]) > NEIGHBOUR_SECONDS:
            newer_match = float(message["ts"])
            yield message["ts"]


def _describe(request: Request, channel: Channel, message: Json) -> Json:
    """A match has no `thread_ts`; only its permalink shows that it is a reply."""
    kept = ("type", "ts", "user", "team", "text", "blocks", "attachments", "files")
    where = describe(request, channel)
    where.pop("is_member", None)
    return {name: message[name] for name in kept if name in message} | {
        "channel": where,
        "permalink": request.workspace.permalink(channel.id, message["ts"]),
    }
