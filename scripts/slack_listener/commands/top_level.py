"""Commands at the top level of a conversation, which are meant for its other threads.

In a channel that is only `!stop all`. Such a command is answered in its own thread, like any
request. A copy of it is claimed in each thread that it acts on, as only that thread's holder may
change it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from slack_listener.commands import decide, status, stop
from slack_listener.commands.command import Given
from slack_listener.commands.table import COMMANDS
from slack_listener.slack.message import is_direct
from slack_listener.thread_key import ThreadKey
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.thread import Thread

NOTHING_RUNNING = "Nothing is running in this conversation."
AMBIGUOUS = "I cannot be sure which action you mean, so nothing is decided. Reply in its thread:"
THREADS_LISTED = 10

type Link = Callable[[ThreadKey], str]


class Other(NamedTuple):
    """Another thread of the conversation."""

    thread: Thread
    claims: Sequence[Request]


class Forwarded(NamedTuple):
    reply: str
    copies: Sequence[Request] = ()


def is_for_other_threads(request: Request) -> bool:
    message, decision = request.message, request.decision
    if message.is_reply:
        return False
    if is_direct(message.channel):
        return decision.command in _RULES
    return stop.is_stop_all(decision.command, decision.argument)


def needs_finished_threads(request: Request) -> bool:
    """A thread that has finished since may have been the one that a decision was meant for."""
    return _RULES[request.decision.command or ""] is _decide


def forward(request: Request, others: Sequence[Other], link: Link, now: float) -> Forwarded:
    return _RULES[request.decision.command or ""](request, others, link, now)


def _stop(request: Request, others: Sequence[Other], link: Link, now: float) -> Forwarded:
    keys = [each.thread.key for each in others if _is_busy(each, request.at)]
    if not keys:
        return Forwarded(NOTHING_RUNNING)
    lines = [f"Stopping [this request]({link(key)})." for key in keys]
    return Forwarded(_listed(lines), [_copy(request, key) for key in keys])


def _status(request: Request, others: Sequence[Other], link: Link, now: float) -> Forwarded:
    lines = [
        f"[This request]({link(each.thread.key)}): {_describe(each.thread, now)}"
        for each in others
        if _is_busy(each, request.at)
    ]
    return Forwarded(_listed(lines) or status.IDLE)


def _decide(request: Request, others: Sequence[Other], link: Link, now: float) -> Forwarded:
    for other in others:
        # A crash came between claiming the copy and saving this command's answer.
        if any(each.id == request.id for each in other.claims) or any(
            each.request == request.id for each in other.thread.outcomes
        ):
            return Forwarded(_passed_on(request, link(other.thread.key)))
    meant = [each.thread for each in others if _may_have_waited(each.thread, request.at)]
    waiting = [each for each in meant if each.approval]
    if not waiting:
        return Forwarded(decide.NOTHING_TO_DECIDE)
    if len(meant) > 1:
        lines = [f"- [This one]({link(each.key)}) is waiting." for each in waiting]
        return Forwarded(f"{AMBIGUOUS}\n{_listed(lines)}")
    [thread] = waiting
    objection = COMMANDS[request.decision.command or ""].obey(Given(request, thread, (), now)).reply
    if objection:
        return Forwarded(objection)
    assert thread.approval
    copy = replace(_copy(request, thread.key), clicked_action=thread.approval.action)
    return Forwarded(_passed_on(request, link(thread.key)), [copy])


def _is_busy(other: Other, at: float) -> bool:
    """Whether it has yet to answer a request from before that time."""
    thread = other.thread
    return any(
        each.at < at and (thread.owes_words or not thread.finished(each.id))
        for each in other.claims
        if not (each.decision.command or each.decision.investigation)
    )


def _may_have_waited(thread: Thread, at: float) -> bool:
    """Whether it may have shown a question then. The time of a past decision is not on record."""
    if thread.approval and float(thread.approval.ts or 0) < at:
        return True
    turns = [thread.turn, *(each.turn for each in thread.outcomes if each.finished_at > at)]
    return any(each and each.decisions and each.started_at < at for each in turns)


def _describe(thread: Thread, now: float) -> str:
    if thread.turn:
        return status.describe(thread.turn, now)
    return "Sending its answer." if thread.owes_words else "About to start."


def _copy(request: Request, key: ThreadKey) -> Request:
    message = replace(request.message, thread_ts=key.ts)
    return replace(request, origin=Origin.FORWARDED, message=message, seen_unanswered_at=0.0)


def _passed_on(request: Request, url: str) -> str:
    return f"Passed your `!{request.decision.command}` on to [the waiting action]({url})."


def _listed(lines: Sequence[str]) -> str:
    more = [f"And {len(lines) - THREADS_LISTED} more."] if len(lines) > THREADS_LISTED else []
    return "\n".join([*lines[:THREADS_LISTED], *more])


_RULES = {
    stop.STOP.name: _stop,
    status.STATUS.name: _status,
    decide.APPROVE.name: _decide,
    decide.DENY.name: _decide,
}
