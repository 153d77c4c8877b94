"""Whether replies in a thread are for the agent. The driver, routing and dry runs share this."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from slack_listener.slack.message import Message
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Thread

MUTE, UNMUTE = "mute", "unmute"


class ThreadView(Struct, frozen=True):
    """A thread as it stood when a message arrived."""

    followed: bool = False
    muted: bool | None = None  # It is None until someone has said.
    bot_streak: int = 0
    claimed: bool = False  # This very message has been claimed already.
    folded: bool = False  # It was claimed as the repeat of an alert.


def notice(thread: Thread, request: Request, now: float) -> Thread:
    """What the arrival of a request changes, before anything is done about it."""
    command = request.decision.command
    if command == MUTE:
        return replace(thread, muted=True)
    if command == UNMUTE:
        return replace(thread, muted=False, unmuted_at=request.at)
    if command or request.decision.investigation:
        return thread
    followed_since = thread.followed_since or request.made_at
    return replace(thread, followed_since=followed_since, active_at=max(thread.active_at, now))


def view(
    thread: Thread, claims: Sequence[Request], message: Message, follow_seconds: float
) -> ThreadView:
    """The thread as `message` found it, counting claims that no holder has reached yet."""
    waiting = [each for each in claims if each.at < message.at and not thread.finished(each.id)]
    for request in waiting:
        thread = notice(thread, request, message.at)
    own = [each.decision for each in claims if each.id == message.ts]
    own += [each.decision for each in thread.outcomes if each.request == message.ts]
    streak = 0
    for decision in [
        *(each.decision for each in thread.outcomes),
        *(each.decision for each in waiting),
    ]:
        streak = streak + 1 if decision.from_bot else 0
    return ThreadView(
        followed=0 < thread.followed_since < message.at <= thread.active_at + follow_seconds,
        # An old cursor can offer again what was said while the thread was muted.
        muted=True if message.at < thread.unmuted_at else thread.muted,
        bot_streak=streak,
        claimed=thread.finished(message.ts) or bool(own),
        folded=any(each.investigation for each in own),
    )
