"""Finishing requests: what is recorded, and what is to be delivered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from slack_listener.agent import failures
from slack_listener.agent.events import Cause
from slack_listener.delivery.splitting import split
from slack_listener.slack import markup
from slack_listener.threads import wording
from slack_listener.threads.thread import Outcome, Post, Reaction, Request, Result, Thread

OUTCOMES_KEPT = 100


@dataclass(frozen=True)
class Voice:
    """How the listener speaks in one channel."""

    mode: str
    ack: str
    done: str
    fail: str
    mask: Callable[[str], str]

    @property
    def posts(self) -> bool:
        return self.mode != "none"

    @property
    def reacts(self) -> bool:
        return self.mode == "thread+reaction"

    def quote(self, untrusted: str) -> str:
        """Words from the model or a person, made safe to post."""
        return markup.inert(self.mask(untrusted))


def say(thread: Thread, voice: Voice, marker: str, text: str) -> None:
    if voice.posts:
        thread.deliveries += [Post(f"{marker}:{n}", part) for n, part in enumerate(split(text))]


def finish(
    thread: Thread,
    voice: Voice,
    requests: Sequence[Request],
    result: Result,
    text: str,
    now: float,
    cause: Cause | None = None,
) -> None:
    """Give `requests` their one answer. If they were the turn's, it ends."""
    turn = thread.turn if thread.turn and thread.turn.requests[0] == requests[0].id else None
    if turn:
        thread.turn = None
        thread.to_cancel = None if result is Result.ANSWERED else thread.conversation
        if thread.verdict and not thread.verdict.refusal:
            thread.verdict = None  # An approval does not outlive its turn.
        if turn.interrupted and result is Result.ANSWERED:
            text = f"{wording.INTERRUPTED}\n\n{text}"
    say(thread, voice, requests[0].id, text)
    for request in requests:
        outcome = Outcome(
            request.id, request.message.author, request.decision, result, request.claimed_at, now
        )
        outcome.cause, outcome.turn = cause, turn if request is requests[0] else None
        thread.outcomes.append(outcome)
        if voice.reacts and not request.decision.command:
            mark = voice.done if result is Result.ANSWERED else voice.fail
            thread.deliveries.append(Reaction(request.message.ts, mark, add=True))
            if mark != voice.ack:
                thread.deliveries.append(Reaction(request.message.ts, voice.ack, add=False))
    thread.active_at = now


def fail(
    thread: Thread, voice: Voice, requests: Sequence[Request], cause: Cause, now: float
) -> None:
    finish(thread, voice, requests, Result.FAILED, failures.NOTICES[cause], now, cause)
    if cause in failures.DISCARDS_CONVERSATION:
        thread.conversation = None


def mark_delivered(thread: Thread, now: float) -> None:
    for outcome in thread.outcomes:
        outcome.delivered_at = outcome.delivered_at or now


def forget_old_outcomes(thread: Thread, before: float) -> None:
    """Keep the record small. Any request before `before` that is yet to be found is too old."""
    old = [each for each in thread.outcomes[:-OUTCOMES_KEPT] if each.at < before]
    thread.forgotten_until = max([thread.forgotten_until, *(each.at for each in old)])
    thread.outcomes = [each for each in thread.outcomes if each not in old]
