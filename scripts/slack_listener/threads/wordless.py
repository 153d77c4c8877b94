"""Ending a turn with a reaction in place of words."""

from collections.abc import Sequence

from msgspec.structs import replace

from slack_listener.threads import turns, wording
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.thread import Reaction, Result, Thread

_WRAPPING = " \t\n`*\"'."


def is_fitting(answer: str, thread: Thread, requests: Sequence[Request]) -> bool:
    """Whether the agent wants to say nothing, and nobody would be left wondering what it did."""
    turn = turns.turn_of(thread)
    if answer.strip(_WRAPPING) != wording.NO_REPLY or turn.interrupted:
        return False
    if all(each.scheduled for each in requests):
        return True
    if any(each.origin in (Origin.RETRY, Origin.REACTION) for each in requests):
        return False  # Their message has had another answer, so a mark on it would say nothing.
    is_follow_up = any(each.result is Result.ANSWERED for each in thread.outcomes)
    is_all_shown = turn.steps <= len(turn.notices)
    return is_all_shown and (is_follow_up or bool(turn.notices))


def in_words(answer: str) -> str:
    """The answer to post when a reaction will not do. People never see the agent's code word."""
    earlier, _, last_line = answer.rstrip().rpartition("\n")
    words = earlier if last_line.strip(_WRAPPING) == wording.NO_REPLY else answer
    return words if words.strip() else wording.NO_ANSWER


def finish(
    thread: Thread, requests: Sequence[Request], marks: Sequence[Reaction], now: float
) -> Thread:
    finished = turns.finish(thread, requests, Result.ANSWERED, marks, now)
    earlier, own = finished.outcomes[: -len(requests)], finished.outcomes[-len(requests) :]
    return replace(finished, outcomes=(*earlier, *(replace(x, is_wordless=True) for x in own)))
