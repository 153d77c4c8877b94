"""The transitions into and out of waiting for an approval."""

from collections.abc import Sequence

from msgspec.structs import replace

from slack_listener.agent.interface import Verdict
from slack_listener.threads import deliveries, turns
from slack_listener.threads.thread import AwaitingApproval, Edit, Post, Starting, Thread, Turn


def decided(turn: Turn) -> list[tuple[str, str]]:
    """Each action's summary, with the note that decided it. Format 1 kept only the notes."""
    unknown = [""] * (len(turn.decisions) - len(turn.decided))
    return list(zip([*unknown, *turn.decided], turn.decisions, strict=True))


def ask(thread: Thread, approval: AwaitingApproval, posts: Sequence[Post]) -> Thread:
    return deliveries.add(turns.enter(thread, approval, stalls=0), posts)


def ask_again(thread: Thread, text: str) -> Thread:
    """The question's post has gone. Another copy of it may be there, so it counts as tried."""
    assert thread.approval
    post = Post(thread.approval.marker, text, tried_at=float(thread.approval.ts))
    return ask(thread, replace(thread.approval, ts="", has_buttons=False), [post])


def note_buttons(thread: Thread, *, are_shown: bool) -> Thread:
    assert thread.approval
    return turns.enter(thread, replace(thread.approval, has_buttons=are_shown))


def revoke(thread: Thread, refusal: str) -> Thread:
    """An action that was approved, and has not run, is not to run after all."""
    assert thread.verdict
    return replace(turns.resume_asking(thread), verdict=replace(thread.verdict, refusal=refusal))


def approve_the_rest(thread: Thread, user: str) -> Thread:
    return replace(thread, turn=replace(turns.turn_of(thread), approved_by=user))


def settle(thread: Thread, note: str, refusal: str, answers: Sequence[str] = ()) -> Thread:
    """Decide the waiting action, if there is one. With no `refusal`, it is approved.

    `note` takes the question's place, and is the answer to the requests in `answers`.
    """
    approval = thread.approval
    if approval is None:
        return thread
    text, covers = f"{approval.shown}\n{note}", (approval.action, *answers)
    turn = turns.turn_of(thread)
    decisions, decided = (*turn.decisions, note), (*turn.decided, approval.summary)
    thread = turns.enter(thread, Starting(), decisions=decisions, decided=decided)
    thread = replace(thread, verdict=Verdict(approval.action, refusal))
    if approval.ts:
        return deliveries.add(thread, [Edit(approval.ts, text, approval.marker, covers)])
    for post in thread.deliveries:
        if isinstance(post, Post) and post.marker == approval.marker:
            return deliveries.exchange(thread, post, replace(post, text=text, covers=covers))
    return thread
