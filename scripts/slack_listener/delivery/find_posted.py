"""Looking in a thread for something that may have been sent already."""

from contextlib import suppress

from slack_listener.clock import TOLERANCE_SECONDS
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.message import Message
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Post, Upload, request_time


def keep_one(desk: Desk, item: Post | Upload) -> str:
    """The ts of the item in its thread, if it is there. Further copies are deleted.

    The earliest stays, so ticks that do this at once cannot delete each other's.
    """
    first, *extras = sorted(_search(desk, item), key=float) or [""]
    for ts in extras:
        with suppress(Refused):
            desk.services.slack.poster.delete(desk.key.channel, ts)
    return first


def settle_seconds(desk: Desk) -> float:
    """How long a post that Slack accepted may take to show in a read."""
    return desk.settings.lease_seconds / 6


def unsettled_seconds(desk: Desk, item: Post | Upload) -> float:
    """While this is above 0, not finding the item proves nothing."""
    return settle_seconds(desk) - max(0, desk.now() - item.tried_at)


def _search(desk: Desk, item: Post | Upload) -> set[str]:
    """An app capped at one call a minute gets one page a try, so the item keeps its place."""
    slack, since = desk.services.slack, request_time(item.marker) - TOLERANCE_SECONDS
    is_settled = unsettled_seconds(desk, item) <= 0
    cursor, item.searched_to = item.searched_to, ""
    found: set[str] = set()
    try:
        for page in slack.reader.thread_pages(desk.key, since, cursor=cursor):
            ours = filter(slack.directory.me.wrote, page.messages)
            found |= {each.ts for each in ours if _shows(each, item)}
            cursor = page.more
    except Unavailable as fault:
        if not found:
            item.searched_to = cursor if is_settled else ""
        if not (found and isinstance(fault, Throttled)):
            raise
    except Refused as refusal:
        if refusal.code == "invalid_cursor":
            raise Unavailable("the search for a post must begin again") from refusal
        if refusal.code != "thread_not_found":
            raise
    return found


def _shows(message: Message, item: Post | Upload) -> bool:
    if isinstance(item, Post):
        return message.marker == item.marker
    return item.file_id in [each.id for each in message.files]
