"""Slack as the second record: bringing a thread up to date with what our own posts there show.

State that was lost, or restored from an old copy, then repeats nothing.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from slack_listener.agent.pending import OUTCOME_UNKNOWN
from slack_listener.slack.message import Message
from slack_listener.threads import approvals, deliveries, following, markers, turns
from slack_listener.threads.request import Request
from slack_listener.threads.thread import Cancelling, Post, Removal, Result, Starting, Thread

UNCHECKED = "Not run: the thread could not be read, to check that it had not run already."


def catch_up(
    thread: Thread,
    unfinished: Sequence[Request],
    posts: Sequence[Message],
    now: float,
    marked: Collection[str] = (),
) -> Thread:
    """`posts` are the listener's own in the thread, from the oldest of `unfinished` on."""
    settled = {markers.answered_request(each.marker) for each in posts} | set(marked)
    settled.update(covered for each in posts for covered in each.covers)
    for request in sorted(unfinished, key=lambda each: each.at):
        if request.id in settled:
            thread = _adopt_answer(thread, request, now)
    thread = _remove_unknown_wait_notices(thread, posts)
    action = _action_acted_on(thread, posts, settled)
    return turns.decline(turns.resume_asking(thread), action, OUTCOME_UNKNOWN) if action else thread


def marked(messages: Sequence[Message], bot: str, final_marks: Collection[str]) -> list[str]:
    """The requests that a reaction has answered. A retry has another id, and so is not one."""
    return [
        message.ts
        for message in messages
        if any(each.name in final_marks and bot in each.users for each in message.reactions)
    ]


def distrust_approval(thread: Thread) -> Thread:
    """Without Slack's word that an approved action has not run, it is not run."""
    verdict = thread.verdict
    if verdict is None or verdict.refusal:
        return thread
    return approvals.revoke(thread, UNCHECKED)


def _remove_unknown_wait_notices(thread: Thread, posts: Sequence[Message]) -> Thread:
    owed = {each.marker for each in thread.deliveries if isinstance(each, Post)}
    known = {each.ts for each in thread.deliveries if isinstance(each, Removal)}
    shown = thread.state.wait_notice if isinstance(thread.state, Starting) else None
    notices = (each for each in posts if markers.is_wait_notice(each.marker))
    unknown = [
        each for each in notices if each.marker not in owed and each.ts not in {*known, shown}
    ]
    return deliveries.add(thread, [Removal(each.ts) for each in unknown]) if unknown else thread


def _adopt_answer(thread: Thread, request: Request, now: float) -> Thread:
    thread = following.notice(thread, request, now)
    if request.decision.command or (request.decision.is_bare_yes and thread.approval):
        return turns.finish(thread, [request], Result.OBEYED, (), now)
    turn = thread.turn
    if turn and request.id in turn.requests[1:]:
        others = tuple(each for each in turn.requests if each != request.id)
        thread = replace(thread, turn=replace(turn, requests=others))
    thread = turns.finish(thread, [request], Result.ANSWERED, (), now)
    if thread.turn and (thread.turn.may_have_begun or not isinstance(thread.state, Starting)):
        return thread  # A later turn is using the conversation.
    # The conversation may lack this exchange, so the next turn rebuilds it from Slack.
    return replace(thread, conversation=None, heard_until=max(thread.heard_until, request.at))


def _action_acted_on(thread: Thread, posts: Sequence[Message], settled: set[str]) -> str:
    """The action that the record has yet to run or decide, if Slack shows that it is past that."""
    if thread.turn is None or isinstance(thread.state, Cancelling):
        return ""
    lead = thread.turn.requests[0]
    questions = [
        each
        for each in posts
        if markers.is_question(each.marker) and markers.request_of(each.marker) == lead
    ]
    approval, verdict = thread.approval, thread.verdict
    if approval:
        has_later = bool(approval.ts) and any(
            each.at > float(approval.ts) and each.marker != approval.marker for each in questions
        )
        return approval.action if has_later or approval.action in settled else ""
    if verdict and not verdict.refusal:
        is_earlier = any(verdict.action in each.covers for each in questions[:-1])
        return verdict.action if is_earlier else ""
    return ""
