"""What each command does to a thread. None of them calls the model."""

from collections.abc import Sequence

from slack_listener.approvals import decisions
from slack_listener.sources.triggers import Command
from slack_listener.threads import replies, wording
from slack_listener.threads.replies import Voice
from slack_listener.threads.thread import Request, Result, Thread


def obey(
    thread: Thread, voice: Voice, request: Request, unfinished: Sequence[Request], now: float
) -> None:
    """Apply one command. `unfinished` are the thread's other requests, the turn's first."""
    match request.decision.command:
        case Command.STOP:
            text = _stop(thread, voice, request, unfinished, now)
        case Command.APPROVE | Command.DENY:
            text = _decide(thread, request)
        case Command.MUTE | Command.UNMUTE:
            thread.muted = request.decision.command is Command.MUTE
            text = wording.MUTED if thread.muted else wording.UNMUTED
        case Command.STATUS:
            text = wording.status(thread, now)
        case _:
            text = wording.HELP
    replies.finish(thread, voice, [request], Result.OBEYED, text, now)


def _stop(
    thread: Thread, voice: Voice, stop: Request, unfinished: Sequence[Request], now: float
) -> str:
    earlier = [each for each in unfinished if each.message.at < stop.message.at]
    if not earlier:
        return wording.NOTHING_TO_STOP
    decisions.decline_for_stop(thread, stop.message.user)
    replies.finish(thread, voice, earlier, Result.STOPPED, wording.STOPPED, now)
    return ""


def _decide(thread: Thread, request: Request) -> str:
    approval, user = decisions.pending(thread), request.message.user
    if approval is None or not decisions.was_visible(approval, request):
        return "" if request.clicked_action else wording.NOTHING_TO_DECIDE
    if not decisions.may_decide(approval, user):
        return wording.not_yours_to_decide(approval)
    approved, why = request.decision.command is Command.APPROVE, request.decision.argument
    if approved and why:
        return wording.APPROVE_ALONE
    decisions.decide(thread, user, approved=approved, why=why)
    return ""  # The edit of the approval's post is the answer.
