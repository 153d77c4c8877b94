"""Telling the thread and the log what went wrong around the agent, which carries on."""

import hashlib
from collections.abc import Callable

from slack_listener import logs
from slack_listener.agent import events, mcp_failures
from slack_listener.slack import markup
from slack_listener.threads import markers, turns
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.thread import Post

type Mishap = events.LimitReached | events.SetUpFailed | events.McpFailed


def tell(leased: LeasedThread, mishap: Mishap, mask: Callable[[str], str], *, posts: bool) -> None:
    """A turn posts each notice once, however many of its sessions meet the same mishap."""
    match mishap:
        case events.LimitReached(notice):
            logs.warning("limit_reached", thread=leased.key, notice=notice)
        case events.SetUpFailed(last_lines):
            shown = markup.inert(markup.fenced(mask(last_lines)))
            notice = f"The set-up failed, so dependencies may be missing. Its last lines:\n{shown}"
        case events.McpFailed(server, reason):
            logs.warning("mcp_server_failed", thread=leased.key, server=server, cause=reason)
            notice = mcp_failures.for_thread(mishap)
    if posts:
        digest = hashlib.blake2b(notice.encode(errors="replace"), digest_size=6).hexdigest()
        marker = markers.about(leased.turn.requests[0], f"mishap{digest}")
        leased.apply(turns.give_notice, Post(marker, notice))
