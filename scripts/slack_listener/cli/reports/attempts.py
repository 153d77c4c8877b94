"""One try at a request, finished or not, in the same shape."""

from enum import StrEnum

from msgspec import Struct

from slack_listener.agent.events import Cause
from slack_listener.slack import permalink
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.ledger import Ledger
from slack_listener.threads.request import Decision, Origin, Request, request_ts
from slack_listener.threads.thread import (
    Cancelling,
    Outcome,
    Result,
    Running,
    Starting,
    Thread,
    Turn,
)

ANY_WORKSPACE = "https://slack.com"  # With this, reading the state needs no token.


class Phase(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting_for_approval"
    SET_ASIDE = "set_aside"  # It was begun, but no tick has it now.
    STOPPING = "stopping"
    UNDELIVERED = "undelivered"
    FINISHED = "finished"


class Attempt(Struct, kw_only=True):
    request: str
    link: str
    author: str  # For a reaction this is who reacted, and for a schedule whom it runs as.
    origin: Origin
    decision: Decision
    phase: Phase
    claimed_at: float
    turn: Turn | None = None  # A request that joined another's turn has it too.
    result: Result | None = None
    cause: Cause | None = None
    finished_at: float | None = None
    delivered_at: float | None = None
    delivery_problem: str = ""
    is_wordless: bool = False

    @property
    def ts(self) -> str:
        return request_ts(self.request)


def in_thread(ledger: Ledger, key: ThreadKey) -> list[Attempt]:
    """The finished ones, then the open ones."""
    # Claims are read first, so that one that is released in between is found in the record.
    claims = ledger.claims(key)
    thread = ledger.thread(key)
    turns = {id_: each.turn for each in thread.outcomes if each.turn for id_ in each.turn.requests}
    unfinished = [each for each in claims if not thread.finished(each.id) and _is_original(each)]
    finished = filter(_is_original, thread.outcomes)
    is_held = bool(unfinished) and ledger.leases.is_held(str(key))
    return [
        *(_finished(thread, each, turns.get(each.request)) for each in finished),
        *(_open(thread, each, is_held) for each in unfinished),
    ]


def _is_original(request: Request | Outcome) -> bool:
    """A forwarded command is on record in the thread where it was given."""
    return request.origin is not Origin.FORWARDED


def _finished(thread: Thread, outcome: Outcome, turn: Turn | None) -> Attempt:
    is_owed = bool(thread.deliveries) and not outcome.delivered_at
    return Attempt(
        request=outcome.request,
        link=link_to(thread.key, outcome.request),
        author=outcome.user,
        origin=outcome.origin,
        decision=outcome.decision,
        phase=Phase.UNDELIVERED if is_owed else Phase.FINISHED,
        claimed_at=outcome.claimed_at,
        turn=turn,
        result=outcome.result,
        cause=outcome.cause,
        finished_at=outcome.finished_at,
        delivered_at=outcome.delivered_at or None,
        delivery_problem=thread.delivery_problem if is_owed else "",
        is_wordless=outcome.is_wordless,
    )


def _open(thread: Thread, request: Request, is_held: bool) -> Attempt:
    turn = thread.turn if thread.turn and request.id in thread.turn.requests else None
    if turn and turn.approval:
        phase = Phase.WAITING
    elif turn and isinstance(turn.state, Cancelling):
        phase = Phase.STOPPING
    elif turn and not is_held and not _is_in_line(turn):
        phase = Phase.SET_ASIDE
    else:
        phase = Phase.RUNNING if turn and isinstance(turn.state, Running) else Phase.QUEUED
    return Attempt(
        request=request.id,
        link=link_to(thread.key, request.id),
        author=request.message.author,
        origin=request.origin,
        decision=request.decision,
        phase=phase,
        claimed_at=request.claimed_at,
        turn=turn,
        delivery_problem=thread.delivery_problem if turn else "",
    )


def _is_in_line(turn: Turn) -> bool:
    return isinstance(turn.state, Starting) and not turn.sessions


def link_to(thread: ThreadKey, request: str) -> str:
    return permalink.build(ANY_WORKSPACE, thread, request_ts(request))
