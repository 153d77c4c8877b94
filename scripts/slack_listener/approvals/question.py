"""The post that asks for an approval."""

from collections.abc import Sequence

from slack_listener.agent.events import Call
from slack_listener.agent.pending import action_id
from slack_listener.approvals import description
from slack_listener.audit import wording
from slack_listener.delivery.splitting import LIMIT_BYTES, split
from slack_listener.delivery.style import ReplyStyle
from slack_listener.slack.message import is_user_group
from slack_listener.threads import approvals, markers, turns
from slack_listener.threads.thread import AwaitingApproval, Post, Thread

ACTION_LIMIT_CHARACTERS = 30_000
INSTRUCTIONS_BYTES = 2000  # The last post keeps this much room for saying how to decide.


def ask(
    thread: Thread,
    calls: Sequence[Call],
    deciders: tuple[str, ...],
    style: ReplyStyle,
    now: float,
    expires_at: float,
) -> Thread:
    """Show the whole action and wait; or, if it cannot be shown whole, decline it."""
    action, shown = action_id(calls), style.quote(description.describe(calls, style.mask))
    if not style.posts:
        return turns.decline(thread, action, "It needs approval, and nobody can be asked.")
    if len(shown) > ACTION_LIMIT_CHARACTERS:
        reason = "It is too long to show for approval. Do it in smaller steps."
        return turns.decline(thread, action, reason)
    marker = markers.question(turns.turn_of(thread).requests[0], now)
    *earlier, last = split(shown, LIMIT_BYTES - INSTRUCTIONS_BYTES)
    summary = wording.summary(calls, style.mask)
    approval = AwaitingApproval(action, marker, last, deciders, expires_at, summary=summary)
    posts = [Post(f"{marker}:{number}", part) for number, part in enumerate(earlier)]
    return approvals.ask(thread, approval, [*posts, Post(marker, text(approval))])


def text(approval: AwaitingApproval) -> str:
    if not approval.deciders:
        how = "A bot asked for this and no approvers are set. Reply here to take over."
    else:
        who = " or ".join(map(_mention, approval.deciders))
        how = f"{who}: reply `!approve`, `!approve all` or `!deny why`, or react ✅ or ❌."
    return f"{approval.shown}\n{how}"


def _mention(decider: str) -> str:
    return f"<!subteam^{decider}>" if is_user_group(decider) else f"<@{decider}>"
