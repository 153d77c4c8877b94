"""Looking in a thread for something that may have been sent already."""

from collections.abc import Iterable
from contextlib import suppress

from slack_listener import logs
from slack_listener.clock import TOLERANCE_SECONDS
from slack_listener.errors import Unavailable
from slack_listener.slack.client import Refused, Throttled
from slack_listener.slack.message import Message
from slack_listener.slack.workspace import Workspace
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import markers
from slack_listener.threads.thread import Post, Upload


class SearchCutShort(Unavailable):
    """An app capped at one call a minute gets one page a try, so a search must keep its place."""

    def __init__(self, fault: Unavailable, cursor: str) -> None:
        super().__init__(str(fault), fault.retry_seconds)
        self.cursor = cursor


def keep_one(slack: Workspace, thread: ThreadKey, item: Post | Upload) -> str:
    """The ts of the item in its thread, or "". Further copies are deleted."""
    copies = _search(slack, thread, item)
    withdraw_later_copies(slack, copies)
    return min((each.ts for each in copies), key=float, default="")


def withdraw_later_copies(slack: Workspace, messages: Iterable[Message]) -> None:
    """Of our posts with one marker the earliest stays, so two ticks cannot delete each other's."""
    earliest: dict[tuple[ThreadKey, str], str] = {}
    for message in sorted(messages, key=lambda each: each.at):
        if not (markers.is_unique(message.marker) and slack.directory.me.wrote(message)):
            continue
        if earliest.setdefault((message.thread, message.marker), message.ts) != message.ts:
            with suppress(Refused):
                slack.poster.delete(message.channel, message.ts)
                logs.info("copy_withdrawn", thread=message.thread, marker=message.marker)


def _search(slack: Workspace, thread: ThreadKey, item: Post | Upload) -> list[Message]:
    since, cursor = markers.earliest_time(item.marker) - TOLERANCE_SECONDS, item.searched_to
    found: list[Message] = []
    try:
        for page in slack.reader.thread_pages(thread, since, cursor=cursor):
            ours = filter(slack.directory.me.wrote, page.messages)
            found += [each for each in ours if _shows(each, item)]
            cursor = page.more
    except Unavailable as fault:
        if not (found and isinstance(fault, Throttled)):
            raise SearchCutShort(fault, "" if found else cursor) from fault
    except Refused as refusal:
        if refusal.code == "invalid_cursor":
            raise SearchCutShort(Unavailable("a search must begin again"), "") from refusal
        if refusal.code != "thread_not_found":
            raise
    return found


def _shows(message: Message, item: Post | Upload) -> bool:
    if isinstance(item, Post):
        return message.marker == item.marker
    return item.file_id in [each.id for each in message.files]
