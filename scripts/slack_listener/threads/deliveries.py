"""The transitions of what a thread is owed."""

from collections.abc import Sequence

from msgspec.structs import replace

from slack_listener.threads import markers, wording
from slack_listener.threads.thread import (
    Delivery,
    Post,
    Removal,
    Result,
    Starting,
    Thread,
    TurnState,
    Upload,
)

BACKLOG_POSTS = 4


def add(thread: Thread, items: Sequence[Delivery]) -> Thread:
    return replace(thread, deliveries=(*thread.deliveries, *items))


def exchange(thread: Thread, item: Delivery, *others: Delivery) -> Thread:
    """Put `others`, which may be none, in the item's place."""
    at = thread.deliveries.index(item)
    return replace(
        thread, deliveries=(*thread.deliveries[:at], *others, *thread.deliveries[at + 1 :])
    )


def confirm(thread: Thread, item: Delivery, ts: str, now: float) -> Thread:
    """The item is done with. If it is a post that is in the thread, `ts` says where."""
    thread = replace(exchange(thread, item), delivery_problem="")
    if isinstance(item, Post) and ts:
        thread = _note_position(thread, item.marker, ts)
    return note_if_delivered(thread, now)


def note_problem(thread: Thread, problem: str) -> Thread:
    return replace(thread, delivery_problem=problem)


def note_if_delivered(thread: Thread, now: float) -> Thread:
    if thread.owes_words:
        return thread
    outcomes = (
        each if each.delivered_at else replace(each, delivered_at=now) for each in thread.outcomes
    )
    return replace(thread, outcomes=tuple(outcomes))


def halt(thread: Thread, before: float) -> Thread:
    """Drop what is unsent of the answers to requests from before that time.

    An answer that has not begun becomes a notice, so that Slack shows its request to be finished.
    """
    answered = {
        each.request
        for each in thread.outcomes
        if each.result is Result.ANSWERED and each.at < before
    }

    def is_halted(item: Delivery) -> bool:
        return isinstance(item, Post | Upload) and item.marker.partition(":")[0] in answered

    openings = {markers.answer(each, 0) for each in answered}
    kept: list[Delivery] = []
    for item in thread.deliveries:
        if isinstance(item, Post) and item.marker in openings:
            kept.append(replace(item, text=wording.NOT_POSTED))
        elif not is_halted(item):
            kept.append(item)
    return replace(thread, deliveries=tuple(kept))


def in_sending_order(thread: Thread) -> Sequence[Delivery]:
    """As they were added, except that a backlog of replies to commands holds up nothing else."""
    if len(thread.deliveries) <= BACKLOG_POSTS:
        return thread.deliveries
    commands = {each.request for each in thread.outcomes if each.result is Result.OBEYED}

    def is_reply(item: Delivery) -> bool:
        return isinstance(item, Post) and markers.request_of(item.marker) in commands

    is_backlog = sum(map(is_reply, thread.deliveries)) > BACKLOG_POSTS
    return sorted(thread.deliveries, key=is_reply) if is_backlog else thread.deliveries


def withdraw_wait_notice(thread: Thread) -> Thread:
    """One that may be on its way is left to arrive, and `confirm` then has it removed."""
    state = thread.state
    if not isinstance(state, Starting) or state.wait_notice is None:
        return thread
    if state.wait_notice:
        return add(thread, [Removal(state.wait_notice)])
    for item in thread.deliveries:
        if isinstance(item, Post) and markers.is_wait_notice(item.marker) and not item.tried_at:
            return exchange(thread, item)
    return thread


def _note_position(thread: Thread, marker: str, ts: str) -> Thread:
    state: TurnState
    if thread.approval and thread.approval.marker == marker:
        state = replace(thread.approval, ts=ts)
    elif not markers.is_wait_notice(marker):
        return thread
    elif thread.state == Starting(wait_notice=""):
        state = Starting(wait_notice=ts)
    else:
        return add(thread, [Removal(ts)])
    assert thread.turn
    return replace(thread, turn=replace(thread.turn, state=state))
