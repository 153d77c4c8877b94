"""Who decides a waiting action, and each way of deciding it. All of them share `may_decide`."""

from collections.abc import Mapping, Sequence

from slack_listener.threads.approvals import settle
from slack_listener.threads.request import Request
from slack_listener.threads.thread import AwaitingApproval, Thread

YES_REACTIONS = ("white_check_mark", "heavy_check_mark")
NO_REACTIONS = ("x",)


def deciders(requests: Sequence[Request], approvers: tuple[str, ...]) -> tuple[str, ...]:
    """Without approvers it is the turn's first person, so that nobody takes over by replying."""
    people = [each.message.user for each in requests if not each.decision.from_bot]
    return approvers or tuple(people[:1])


def may_decide(approval: AwaitingApproval, user: str) -> bool:
    return user in approval.deciders


def was_visible(approval: AwaitingApproval, request: Request) -> bool:
    """A decision made before the action was shown, or on an older one, is not about it."""
    if request.clicked_action:
        return request.clicked_action == approval.action
    return bool(approval.ts) and request.at > float(approval.ts)


def approve(thread: Thread, user: str, answers: Sequence[str] = ()) -> Thread:
    return settle(thread, f"✅ Approved by <@{user}>.", "", answers)


def deny(thread: Thread, user: str, why: str = "", answers: Sequence[str] = ()) -> Thread:
    return settle(thread, f"❌ Denied by <@{user}>.", f"A person denied it. {why}".strip(), answers)


def decide_by_reactions(thread: Thread, reactions: Mapping[str, Sequence[str]]) -> Thread:
    """If there are both kinds, the refusal wins."""
    for name in (*NO_REACTIONS, *YES_REACTIONS):
        for user in reactions.get(name, ()):
            if thread.approval and may_decide(thread.approval, user):
                return approve(thread, user) if name in YES_REACTIONS else deny(thread, user)
    return thread


def decline_for_reply(thread: Thread, request: Request) -> Thread:
    reason = "It was not approved: a new message came instead. Read it first."
    who = f"<@{request.message.user}>" if request.message.user else "a bot"
    return settle(thread, f"❌ Not done: {who} replied instead.", reason)


def decline_for_stop(thread: Thread, user: str) -> Thread:
    note = f"❌ Not done: stopped by <@{user}>."
    return settle(thread, note, "The turn was stopped before it ran.")


def expire(thread: Thread, now: float) -> Thread:
    if thread.approval is None or now < thread.approval.expires_at:
        return thread
    reason = "Nobody approved it in time. Do not try it again unless asked."
    return settle(thread, "❌ Not done: nobody approved it in time.", reason)
