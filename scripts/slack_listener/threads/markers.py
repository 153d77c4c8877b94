"""The ids in our posts' metadata, by which we know them again. Posts in Slack carry these forms."""

import re

from slack_listener.threads.request import request_time

_WAIT_NOTICE = "wait:"
_ANSWER = re.compile(r"(\d[^:]*):\d")


def answer(request_id: str, part: int) -> str:
    return f"{request_id}:{part}"


def about(request_id: str, what: str) -> str:
    """For a post or file that goes with a request and is not its answer. `what` is a word."""
    return f"{request_id}:{what}"


def question(request_id: str, now: float) -> str:
    """The time keeps it apart from a question that was asked before the state was restored."""
    return about(request_id, f"approval{now:.3f}")


def wait_notice(request_id: str) -> str:
    return f"{_WAIT_NOTICE}{request_id}"


def is_wait_notice(marker: str) -> bool:
    return marker.startswith(_WAIT_NOTICE)


def is_question(marker: str) -> bool:
    return ":approval" in marker


def is_mishap(marker: str) -> bool:
    return ":mishap" in marker


def belongs_to_request(marker: str) -> bool:
    """Whether it is an answer, or a question, notice or file that goes with one."""
    return marker[:1].isdigit()


def is_unique(marker: str) -> bool:
    """Whether no two posts should have it. All cards share their markers."""
    return belongs_to_request(marker) or is_wait_notice(marker)


def request_of(marker: str) -> str:
    return marker.removeprefix(_WAIT_NOTICE).partition(":")[0]


def answered_request(marker: str) -> str:
    """The id of the request that this is a part of the answer to, or ""."""
    found = _ANSWER.match(marker)
    return found[1] if found else ""


def earliest_time(marker: str) -> float:
    """No post with this marker can be older."""
    return request_time(request_of(marker))
