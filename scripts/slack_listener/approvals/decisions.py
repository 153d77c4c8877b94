"""Who decides a waiting action, and each way of deciding it. All of them share `may_decide`."""

from collections.abc import Callable, Collection, Mapping, Sequence

from slack_listener.threads import turns
from slack_listener.threads.approvals import approve_the_rest, settle
from slack_listener.threads.request import Request
from slack_listener.threads.thread import AwaitingApproval, Thread

YES_REACTIONS = ("white_check_mark", "heavy_check_mark")
NO_REACTIONS = ("x",)


def deciders(requests: Sequence[Request], approvers: tuple[str, ...]) -> tuple[str, ...]:
    """Without approvers it is the turn's first person, so that nobody takes over by replying."""
    people = [each.message.user for each in requests if not each.decision.from_bot]
    return approvers or tuple(people[:1])


def may_decide(approval: AwaitingApproval, user: str, groups: Collection[str]) -> bool:
    return any(each in approval.deciders for each in (user, *groups))


def is_from_decider(approval: AwaitingApproval, request: Request) -> bool:
    decision = request.decision
    return not decision.from_bot and may_decide(approval, request.message.user, decision.groups)


def was_visible(approval: AwaitingApproval, request: Request) -> bool:
    """A decision made before the action was shown, or on an older one, is not about it."""
    if request.clicked_action:
        return request.clicked_action == approval.action
    return bool(approval.ts) and request.at > float(approval.ts)


def approve(thread: Thread, user: str, answers: Sequence[str] = ()) -> Thread:
    return settle(thread, f"✅ Approved by <@{user}>.", "", answers)


def approve_all(thread: Thread, user: str, answers: Sequence[str]) -> Thread:
    note = f"✅ Approved by <@{user}>, with the rest of this turn."
    return approve_the_rest(settle(thread, note, "", answers), user)


def deny(thread: Thread, user: str, why: str = "", answers: Sequence[str] = ()) -> Thread:
    return settle(thread, f"❌ Denied by <@{user}>.", f"A person denied it. {why}".strip(), answers)


def decide_by_reactions(
    thread: Thread,
    reactions: Mapping[str, Sequence[str]],
    groups_of: Callable[[str], Collection[str]],
) -> Thread:
    """If there are both kinds, the refusal wins."""
    for name in (*NO_REACTIONS, *YES_REACTIONS):
        for user in reactions.get(name, ()):
            if thread.approval and may_decide(thread.approval, user, groups_of(user)):
                return approve(thread, user) if name in YES_REACTIONS else deny(thread, user)
    return thread


def take_reply(thread: Thread, request: Request) -> Thread:
    """A decider's reply declines the action. Any other request is read once it is decided.

    A schedule's run comes in its creator's name, but is no reply of theirs.
    """
    approval = thread.approval
    if approval is None:
        return thread
    takes_over = not (approval.deciders or request.decision.from_bot)
    if request.scheduled or not (takes_over or is_from_decider(approval, request)):
        return turns.join(thread, [request])
    reason = "It was not approved: a new message came instead. Read it first."
    return settle(thread, f"❌ Not done: <@{request.message.user}> replied instead.", reason)


def decline_for_stop(thread: Thread, user: str) -> Thread:
    note = f"❌ Not done: stopped by <@{user}>."
    return settle(thread, note, "The turn was stopped before it ran.")


def expire(thread: Thread, now: float) -> Thread:
    if thread.approval is None or now < thread.approval.expires_at:
        return thread
    reason = "Nobody approved it in time. Do not try it again unless asked."
    return settle(thread, "❌ Not done: nobody approved it in time.", reason)
