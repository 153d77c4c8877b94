"""Asking for an approval, and settling it. Replies, reactions and buttons share `may_decide`."""

from collections.abc import Mapping, Sequence

from slack_listener.agent.events import Call
from slack_listener.agent.interface import Verdict
from slack_listener.agent.pending import action_id
from slack_listener.delivery.splitting import LIMIT_BYTES, split
from slack_listener.threads import wording
from slack_listener.threads.replies import Voice
from slack_listener.threads.thread import Approval, Edit, Post, Request, Thread, Turn

ACTION_LIMIT_CHARACTERS = 30_000
YES_REACTIONS = ("white_check_mark", "heavy_check_mark")
NO_REACTIONS = ("x",)


def pending(thread: Thread) -> Approval | None:
    return thread.turn.approval if thread.turn else None


def deciders(requests: Sequence[Request], approvers: tuple[str, ...]) -> tuple[str, ...]:
    """The turn's first person, so that nobody takes a decision over by replying."""
    people = [each.message.user for each in requests if not each.decision.from_bot]
    return approvers or tuple(people[:1])


def ask(
    thread: Thread,
    turn: Turn,
    voice: Voice,
    calls: Sequence[Call],
    who: tuple[str, ...],
    expires_at: float,
) -> None:
    """Show the whole action and wait; or, if it cannot be shown whole, decline it."""
    action, shown = action_id(calls), voice.quote(wording.action(calls))
    if not voice.posts:
        thread.verdict = Verdict(action, "It needs approval, and nobody can be asked.")
    elif len(shown) > ACTION_LIMIT_CHARACTERS:
        reason = "It is too long to show for approval. Do it in smaller steps."
        thread.verdict = Verdict(action, reason)
    else:
        marker = f"{turn.requests[0]}:approval{len(turn.decisions)}"
        *earlier, last = split(shown, LIMIT_BYTES - 2000)  # Leaves room for the question.
        turn.approval = Approval(action, marker, last, who, expires_at)
        thread.deliveries += [Post(f"{marker}:{n}", part) for n, part in enumerate(earlier)]
        thread.deliveries.append(Post(marker, wording.question(turn.approval)))


def may_decide(approval: Approval, user: str) -> bool:
    return user in approval.deciders


def was_visible(approval: Approval, request: Request) -> bool:
    """A decision made before the action was shown, or on an older one, is not about it."""
    if request.clicked_action:
        return request.clicked_action == approval.action
    return bool(approval.ts) and request.message.at > float(approval.ts)


def decide(thread: Thread, user: str, *, approved: bool, why: str = "") -> None:
    if approved:
        _settle(thread, f"✅ Approved by <@{user}>.", refusal="")
    else:
        _settle(thread, f"❌ Denied by <@{user}>.", f"A person denied it. {why}".strip())


def decide_by_reactions(thread: Thread, reactions: Mapping[str, Sequence[str]]) -> None:
    """If there are both, the refusal wins."""
    for name in (*NO_REACTIONS, *YES_REACTIONS):
        for user in reactions.get(name, ()):
            if (approval := pending(thread)) and may_decide(approval, user):
                decide(thread, user, approved=name in YES_REACTIONS)


def decline_for_reply(thread: Thread, request: Request) -> None:
    reason = "It was not approved: a new message came instead. Read it first."
    who = f"<@{request.message.user}>" if request.message.user else "a bot"
    _settle(thread, f"❌ Not done: {who} replied instead.", reason)


def decline_for_stop(thread: Thread, user: str) -> None:
    _settle(thread, f"❌ Not done: stopped by <@{user}>.", "The turn was stopped before it ran.")


def expire(thread: Thread, now: float) -> None:
    if (approval := pending(thread)) and now >= approval.expires_at:
        reason = "Nobody approved it in time. Do not try it again unless asked."
        _settle(thread, "❌ Not done: nobody approved it in time.", reason)


def _settle(thread: Thread, note: str, refusal: str) -> None:
    turn, approval = thread.turn, pending(thread)
    if turn is None or approval is None:
        return
    turn.approval = None
    turn.decisions.append(note)
    thread.verdict = Verdict(approval.action, refusal)
    text = f"{approval.shown}\n{note}"
    if approval.ts:
        thread.deliveries.append(Edit(approval.ts, text))
    for post in thread.deliveries:
        if isinstance(post, Post) and post.marker == approval.marker:
            post.text = text
