"""What a change to a thread adds to the audit record.

It is worked out from the thread before and after, so that no transition can leave it out.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from slack_listener.audit.entry import Kind
from slack_listener.audit.wording import shortened
from slack_listener.slack import markup
from slack_listener.threads import wording
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.thread import Cancelling, Outcome, Result, Thread

REQUEST_CHARACTERS = 1000


class Fact(NamedTuple):
    user: str
    kind: Kind
    detail: str
    once: str  # A fact that is worked out again after a crash has the same one.


def facts(
    before: Thread, after: Thread, claims: Mapping[str, Request], mask: Callable[[str], str]
) -> Iterator[Fact]:
    ended = _new_outcomes(before, after)
    withdrawn = {each.request for each in ended if each.result is Result.WITHDRAWN}
    known = _in_hand(before)
    for request_id in dict.fromkeys((*_in_hand(after), *(each.request for each in ended))):
        if request_id not in known and request_id in claims:
            yield _asked(claims[request_id], mask, is_deleted=request_id in withdrawn)
    yield from _approvals(before, after, claims)
    yield from (_ended(each) for each in ended if each.result is not Result.OBEYED)


def _new_outcomes(before: Thread, after: Thread) -> list[Outcome]:
    if after.outcomes is before.outcomes:
        return []
    known = {each.request for each in before.outcomes}
    return [each for each in after.outcomes if each.request not in known]


def _in_hand(thread: Thread) -> tuple[str, ...]:
    """The ids of the turn's requests, and of the command that is stopping it."""
    stop = (thread.state.stop,) if isinstance(thread.state, Cancelling) else ()
    return (*stop, *thread.turn.requests) if thread.turn else ()


def _asked(request: Request, mask: Callable[[str], str], *, is_deleted: bool) -> Fact:
    decision = request.decision
    if decision.command:
        text = f"!{decision.command} {decision.argument}".strip()
    elif request.scheduled:
        text = request.scheduled.prompt
    else:
        text = "(deleted)" if is_deleted else markup.readable(request.message.whole_text)
    detail = _origin(request) + shortened(mask(text), REQUEST_CHARACTERS)
    kind = Kind.COMMAND if decision.command else Kind.ASKED
    return Fact(request.message.author, kind, detail, request.id)


def _origin(request: Request) -> str:
    """Every request's detail starts with this, so that its text cannot pass for it."""
    if request.scheduled:
        return f"schedule {request.scheduled.number}: "
    if request.origin is Origin.REACTION:
        return f"reaction to a message by {request.written_by}: "
    return f"{request.origin}: "


def _approvals(before: Thread, after: Thread, claims: Mapping[str, Request]) -> Iterator[Fact]:
    was, now = before.approval, after.approval
    if was and now and was.action == now.action:
        return
    if was:
        note = _new_decision(before, after)
        decider = next(iter(markup.mentions(note)), "")
        is_approved = bool(note and after.verdict and not after.verdict.refusal)
        said = markup.readable(note).lstrip("✅❌ ") or "Not done: the question was withdrawn."
        kind = Kind.APPROVED if is_approved else Kind.NOT_APPROVED
        yield Fact(decider, kind, f"{said} {was.summary}".strip(), was.action)
    if now and after.turn:
        lead = claims.get(after.turn.requests[0])
        yield Fact(
            lead.message.author if lead else "", Kind.APPROVAL_ASKED, now.summary, now.action
        )


def _new_decision(before: Thread, after: Thread) -> str:
    """The note that took the question's place. It mentions whoever decided."""
    if before.turn and after.turn and len(after.turn.decisions) > len(before.turn.decisions):
        return after.turn.decisions[-1]
    return ""


def _ended(outcome: Outcome) -> Fact:
    turn = outcome.turn
    result = outcome.result.replace("_", " ") + (f" ({outcome.cause})" if outcome.cause else "")
    effort = f" · {wording.effort(turn.steps, turn.worked_seconds, turn.usage)}" if turn else ""
    return Fact(outcome.user, Kind.ENDED, result + effort, outcome.request)
