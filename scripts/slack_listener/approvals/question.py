"""The post that asks for an approval."""

import json
from collections.abc import Sequence

from slack_listener.agent.events import Call
from slack_listener.agent.pending import action_id
from slack_listener.delivery.splitting import LIMIT_BYTES, split
from slack_listener.delivery.style import ReplyStyle
from slack_listener.slack import markup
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
    action, shown = action_id(calls), style.quote(_describe(calls))
    if not style.posts:
        return turns.decline(thread, action, "It needs approval, and nobody can be asked.")
    if len(shown) > ACTION_LIMIT_CHARACTERS:
        reason = "It is too long to show for approval. Do it in smaller steps."
        return turns.decline(thread, action, reason)
    marker = markers.question(turns.turn_of(thread).requests[0], now)
    *earlier, last = split(shown, LIMIT_BYTES - INSTRUCTIONS_BYTES)
    approval = AwaitingApproval(action, marker, last, deciders, expires_at)
    posts = [Post(f"{marker}:{number}", part) for number, part in enumerate(earlier)]
    return approvals.ask(thread, approval, [*posts, Post(marker, text(approval))])


def text(approval: AwaitingApproval) -> str:
    if not approval.deciders:
        how = "A bot asked for this and no approvers are set. Reply here to take over."
    else:
        how = f"{people(approval.deciders)}: reply `!approve` or `!deny why`, or react ✅ or ❌."
    return f"{approval.shown}\n{how}"


def people(users: Sequence[str]) -> str:
    return " or ".join(f"<@{user}>" for user in users)


def _describe(calls: Sequence[Call]) -> str:
    """Every argument of every call, none of it able to pass for our own words."""
    lines = ["**May I do this?**\n"]
    for call in calls:
        arguments = "\n".join(_argument(*each) for each in call.arguments.items())
        lines += [markup.code(call.tool), markup.fenced(arguments or "(no arguments)")]
    return "\n".join(lines)


def _argument(name: str, value: object) -> str:
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # The indent tells a value's later lines from the next argument.
    return f"{name}: " + shown.replace("\n", "\n  ")
