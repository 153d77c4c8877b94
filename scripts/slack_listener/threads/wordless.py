"""Ending a turn with a reaction in place of words."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from slack_listener.threads import markers, turns, wording
from slack_listener.threads.request import Origin, Request
from slack_listener.threads.thread import Reaction, Result, Thread

_WRAPPING = " \t\n`*\"'."
_CODE_WORD = rf"""[`*"']{{0,3}}{wording.NO_REPLY}[`*"'.]{{0,4}}"""
# It is the first line, the last line or the last sentence. Elsewhere it is a part of the answer.
_STRAY_CODE_WORD = re.compile(
    rf"\A\s*{_CODE_WORD} *\n+|(?:(?<!\n)\n++|(?<=[.!?]) ){_CODE_WORD}\s*\Z"
)


def is_fitting(answer: str, thread: Thread, requests: Sequence[Request]) -> bool:
    """Whether the agent wants to say nothing, and nobody would be left wondering what it did."""
    turn = turns.turn_of(thread)
    if not _is_code_word(answer) or turn.interrupted:
        return False
    if all(each.scheduled for each in requests):
        return True
    if any(each.origin in (Origin.RETRY, Origin.REACTION) for each in requests):
        return False  # Their message has had another answer, so a mark on it would say nothing.
    is_follow_up = any(each.result is Result.ANSWERED for each in thread.outcomes)
    # A tool's notice says what a step did. The notice of a mishap says only what went wrong.
    steps_shown = sum(not markers.is_mishap(each) for each in turn.notices)
    return turn.steps <= steps_shown and (is_follow_up or steps_shown > 0)


def in_words(answer: str) -> str:
    """The answer to post when a reaction will not do. People never see the agent's code word."""
    words = "" if _is_code_word(answer) else _STRAY_CODE_WORD.sub("", answer)
    return words if words.strip() else wording.NO_ANSWER


def finish(
    thread: Thread, requests: Sequence[Request], marks: Sequence[Reaction], now: float
) -> Thread:
    finished = turns.finish(thread, requests, Result.ANSWERED, marks, now)
    earlier, own = finished.outcomes[: -len(requests)], finished.outcomes[-len(requests) :]
    return replace(finished, outcomes=(*earlier, *(replace(x, is_wordless=True) for x in own)))


def _is_code_word(answer: str) -> bool:
    return answer.strip(_WRAPPING) == wording.NO_REPLY
