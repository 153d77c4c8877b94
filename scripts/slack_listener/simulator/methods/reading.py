"""History and threads, with Slack's paging habits."""

import re

from ..channel import Channel, between, ts_at
from ..loopback import Json
from ..records import Refusal
from .request import Request, page_metadata

BOUND = re.compile(r"(\d{1,10})(?:\.(\d*))?")
CAPPED_PAGE_SIZE = 15


def history(request: Request) -> Json:
    channel = request.joined_channel("history")
    # `oldest` alone gives the page nearest to it, though each page still reads newest first.
    forward = bool(_bound(request, "oldest")) and not _bound(request, "latest")
    size = _page_size(request, default=100, maximum=999)
    page, paging = _page(request, channel.timeline, size, forward=forward)
    return {"messages": _read(request, channel, page[::-1])} | paging


def replies(request: Request) -> Json:
    channel = request.joined_channel("history")
    ts = request.args.get("ts", "")
    if ts not in channel.messages or _lagging(request, channel, ts):
        raise Refusal("thread_not_found")
    # The parent leads every page, whatever the bounds. A reply's own ts gives that reply alone.
    size = max(1, _page_size(request, default=1000, maximum=1000) - 1)
    forward = not request.workspace.replies_newest_first
    page, paging = _page(request, channel.replies.get(ts, []), size, forward=forward)
    return {"messages": _read(request, channel, [ts, *page])} | paging


def permalink(request: Request) -> Json:
    channel = request.visible_channel()
    ts = request.message_ts(channel, "message_ts")
    return {"channel": channel.id, "permalink": request.workspace.permalink(channel.id, ts)}


def _page_size(request: Request, default: int, maximum: int) -> int:
    return request.page_size(default, CAPPED_PAGE_SIZE if request.workspace.capped else maximum)


def _bound(request: Request, name: str) -> str | None:
    """The bound as a full ts, "" if there is none, or None if it has too many decimals."""
    match = BOUND.fullmatch(str(request.args.get(name) or 0))
    if match is None:
        raise Refusal(f"invalid_ts_{name}")
    seconds, decimals = match.groups("")
    if len(decimals) > 6:
        return None
    return f"{seconds:0>10}.{decimals:0<6}" if float(match[0]) else ""


def _page(
    request: Request, timeline: list[str], size: int, *, forward: bool
) -> tuple[list[str], Json]:
    """One page, oldest first, and the fields that say how to go on."""
    oldest, latest = _bound(request, "oldest"), _bound(request, "latest")
    if oldest is None or latest is None:  # Slack answers with nothing, and no error
        return [], {"has_more": False}
    span = between(timeline, oldest, latest, inclusive=request.flag("inclusive"))
    if last_seen := request.cursor():
        unseen = between(timeline, *((last_seen, "") if forward else ("", last_seen)))
        span = range(max(span.start, unseen.start), min(span.stop, unseen.stop))
    page = [timeline[position] for position in (span[:size] if forward else span[-size:])]
    if len(span) <= size:
        return page, {"has_more": False}
    return page, {"has_more": True} | page_metadata(page[-1] if forward else page[0])


def _read(request: Request, channel: Channel, page: list[str]) -> list[Json]:
    messages = [channel.view(ts) for ts in page if not _lagging(request, channel, ts)]
    for message in messages:
        if not request.flag("include_all_metadata"):
            message.pop("metadata", None)
        if "reply_count" in message and request.workspace.post_visibility_lag_seconds:
            _hide_lagging_replies(request, channel, message)
    return messages


def _lagging(request: Request, channel: Channel, ts: str) -> bool:
    """Whether this is a post of the app's that reads do not show yet."""
    workspace = request.workspace
    lag_seconds = workspace.post_visibility_lag_seconds
    if not lag_seconds or channel.messages[ts].get("app_id") != workspace.app_id:
        return False
    return ts > ts_at(workspace.now() - lag_seconds)


def _hide_lagging_replies(request: Request, channel: Channel, parent: Json) -> None:
    shown = [ts for ts in channel.replies[parent["ts"]] if not _lagging(request, channel, ts)]
    if shown:
        parent.update(reply_count=len(shown), latest_reply=shown[-1])
        parent["reply_users"] = channel.repliers(shown)
    else:
        del (
            parent["thread_ts"],
            parent["reply_count"],
            parent["latest_reply"],
            parent["reply_users"],
        )
