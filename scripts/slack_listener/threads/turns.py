"""The transitions of a turn, and of the requests that it answers.

    (none) ─begin─▶ Starting ─open_session─▶ Running ─finish─▶ (none)
                      ▲  ▲──pause, stall, crash──┘ │
                      └──settle── AwaitingApproval ◀─ask
    any state ─stop, fail─▶ Cancelling ─finish, end─▶ (none)

`ask` and `settle` are in `approvals`.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from slack_listener.agent.events import Cause, Usage
from slack_listener.agent.failures import DISCARDS_CONVERSATION
from slack_listener.agent.interface import Conversation, Verdict
from slack_listener.threads import deliveries, markers
from slack_listener.threads.request import Request
from slack_listener.threads.thread import (
    Cancelling,
    Delivery,
    Outcome,
    Post,
    Result,
    Running,
    Starting,
    Task,
    Thread,
    Turn,
    TurnState,
)
from slack_listener.times import day

OUTCOMES_KEPT = 100


def turn_of(thread: Thread) -> Turn:
    assert thread.turn, "This transition needs a turn."
    return thread.turn


def enter(thread: Thread, state: TurnState, **changes: Any) -> Thread:
    """A turn that leaves `Starting` takes its wait notice with it."""
    return _change(deliveries.withdraw_wait_notice(thread), state=state, **changes)


def begin(thread: Thread, requests: Sequence[Request], now: float) -> Thread:
    assert thread.turn is None, "A thread has one turn at a time."
    return replace(thread, turn=Turn(tuple(each.id for each in requests), now))


def tell_of_wait(thread: Thread, text: str) -> Thread:
    turn = turn_of(thread)
    if turn.state != Starting():
        return thread
    notice = Post(markers.wait_notice(turn.requests[0]), text)
    return deliveries.add(_change(thread, state=Starting(wait_notice="")), [notice])


def give_notice(thread: Thread, notice: Post) -> Thread:
    """A turn gives each notice once, however often it is asked to."""
    if thread.turn:
        if notice.marker in thread.turn.notices:
            return thread
        thread = _change(thread, notices=(*thread.turn.notices, notice.marker))
    return deliveries.add(thread, [notice])


def open_session(thread: Thread, now: float, *, shows_card: bool) -> Thread:
    card_since = thread.card_since or (now if shows_card else 0.0)
    return replace(enter(thread, Running()), card_since=card_since)


def replace_conversation(thread: Thread, conversation: Conversation) -> Thread:
    turn = turn_of(thread)
    return replace(
        _change(resume_asking(thread), heard=(), interrupted=turn.interrupted or bool(turn.heard)),
        conversation=conversation,
        conversation_usage=Usage(),
        is_rebuilt=thread.is_rebuilt or bool(thread.heard_until),
        heard_until=0.0,
        told={},
        repeats_told=0,
    )


def join(thread: Thread, requests: Sequence[Request]) -> Thread:
    """Whoever approved the rest of the turn did not approve what someone else asks later."""
    turn = turn_of(thread)
    if any(each.message.user != turn.approved_by for each in requests):
        thread = resume_asking(thread)
    return _change(thread, requests=(*turn.requests, *(each.id for each in requests)))


def resume_asking(thread: Thread) -> Thread:
    """End an approval of the rest of the turn."""
    return _change(thread, approved_by="") if thread.turn else thread


def start_agent(thread: Thread, joining: Sequence[Request]) -> Thread:
    return _change(join(thread, joining), sessions=turn_of(thread).sessions + 1)


def hear(thread: Thread, request: Request) -> Thread:
    turn = turn_of(thread)
    if request.id not in turn.requests or request.id in turn.heard:
        return thread
    return replace(
        _change(thread, heard=(*turn.heard, request.id), stalls=0),
        heard_until=max(thread.heard_until, request.made_at),
        is_rebuilt=False,
    )


def note_interruption(thread: Thread) -> Thread:
    """In a turn's first session, the action in question was an earlier turn's."""
    turn = turn_of(thread)
    return _change(thread, interrupted=True) if turn.sessions > 1 or turn.crashes else thread


def note_effort(
    thread: Thread, steps: int, last_tasks: tuple[Task, ...], worked_seconds: float
) -> Thread:
    return _change(thread, steps=steps, last_tasks=last_tasks, worked_seconds=worked_seconds)


def charge(thread: Thread, conversation_total: Usage, now: float) -> Thread:
    turn, added = turn_of(thread), conversation_total.since(thread.conversation_usage)
    if added == Usage():
        return thread
    today = (turn.last_day_usage if turn.last_day == day(now) else Usage()) + added
    charged = _change(thread, usage=turn.usage + added, last_day=day(now), last_day_usage=today)
    return replace(charged, conversation_usage=conversation_total)


def pause(thread: Thread) -> Thread:
    return enter(thread, Starting(), stalls=0)


def decline(thread: Thread, action: str, reason: str) -> Thread:
    """The next session tells the agent why its pending action was not run."""
    return replace(pause(thread), verdict=Verdict(action, reason))


def stall(thread: Thread, *, counts: bool) -> Thread:
    return enter(thread, Starting(), stalls=turn_of(thread).stalls + counts)


def crash(thread: Thread, *, is_unreadable: bool = False) -> Thread:
    """A restored copy looks like a crash, and must not repeat an action unasked."""
    crashed = enter(resume_asking(thread), Starting(), crashes=turn_of(thread).crashes + 1)
    return replace(crashed, conversation=None) if is_unreadable else crashed


def release_unheard(thread: Thread) -> Thread:
    """A reply that came too late for the agent to read gets a turn of its own."""
    lead, *others = turn_of(thread).requests
    heard = [each for each in others if each in turn_of(thread).heard]
    return _change(thread, requests=(lead, *heard))


def finish(
    thread: Thread,
    requests: Sequence[Request],
    result: Result,
    answer: Sequence[Delivery],
    now: float,
    cause: Cause | None = None,
) -> Thread:
    """Give `requests` their one answer. If they were the turn's, it ends."""
    turn = thread.turn if thread.turn and thread.turn.requests[:1] == (requests[0].id,) else None
    outcomes = [
        Outcome(
            each.id,
            each.message.author,
            each.decision,
            result,
            each.claimed_at,
            now,
            cause,
            turn=replace(turn, state=Starting(), last_tasks=(), notices=())
            if turn and each is requests[0]
            else None,
            origin=each.origin,
        )
        for each in requests
    ]
    thread = replace(end(thread) if turn else thread, active_at=now)
    thread = replace(thread, outcomes=(*thread.outcomes, *outcomes))
    return deliveries.note_if_delivered(deliveries.add(thread, answer), now)


def withdraw(thread: Thread, deleted: Sequence[Request], now: float) -> Thread:
    """These requests of the turn get no answer. If it has no others, it ends."""
    gone = {each.id for each in deleted}
    kept = tuple(each for each in turn_of(thread).requests if each not in gone)
    thread = _change(thread, requests=kept) if kept else thread
    return finish(thread, deleted, Result.WITHDRAWN, (), now)


def fail(
    thread: Thread,
    requests: Sequence[Request],
    cause: Cause,
    notice: Sequence[Delivery],
    now: float,
) -> Thread:
    """The notice does not wait for the agent to be stopped, as it is true either way."""
    failed = finish(thread, requests, Result.FAILED, notice, now, cause)
    if thread.turn and not failed.turn:
        failed = replace(failed, turn=Turn((), now, Cancelling(thread.conversation, now)))
    return replace(failed, conversation=None) if cause in DISCARDS_CONVERSATION else failed


def stop(thread: Thread, command: Request, queued: Sequence[Request], now: float) -> Thread:
    """Nothing is answered yet: "Stopped" is said only once it is true."""
    state = Cancelling(thread.conversation, now, command.id)
    if isinstance(thread.state, Cancelling):
        state = replace(thread.state, stop=command.id)
    return enter(join(thread, queued) if thread.turn else begin(thread, queued, now), state)


def end(thread: Thread) -> Thread:
    """An approval does not outlive its turn."""
    verdict = thread.verdict if thread.verdict and thread.verdict.refusal else None
    return replace(deliveries.withdraw_wait_notice(thread), turn=None, verdict=verdict)


def note_card_closed(thread: Thread) -> Thread:
    return replace(thread, card_since=0.0)


def forget_old_outcomes(thread: Thread, before: float) -> Thread:
    """Keep the record small. Any request before `before` that is yet to be found is too old."""
    old = [each for each in thread.outcomes[:-OUTCOMES_KEPT] if each.at < before]
    return replace(
        thread,
        forgotten_until=max([thread.forgotten_until, *(each.at for each in old)]),
        outcomes=tuple(each for each in thread.outcomes if each not in old),
    )


def _change(thread: Thread, **changes: Any) -> Thread:
    return replace(thread, turn=replace(turn_of(thread), **changes))
