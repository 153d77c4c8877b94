"""Slack's messages as the agent is shown them: bounded, and quoted so that they stay data."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from slack_listener.slack import markup
from slack_listener.slack.message import Message

CONTEXT_CHARACTERS = 24_000
MESSAGE_CHARACTERS = 6_000


class Said(NamedTuple):
    author: str
    ts: str
    text: str

    @property
    def at(self) -> float:
        return float(self.ts)


def said(message: Message, names: Mapping[str, str], mask: Callable[[str], str]) -> Said:
    """A message as a reader sees it. Secrets go first, as one that is cut would not be found."""
    author = names.get(message.user) or message.bot_name or message.author
    text = markup.readable(message.whole_text, lambda user: names.get(user, user))
    return Said(author, message.ts, mask(text))


class Bounds(NamedTuple):
    message_characters: int = MESSAGE_CHARACTERS
    total_characters: int = CONTEXT_CHARACTERS
    focus: str = ""  # The messages nearest to this `ts` are kept. Without it, the newest are.


USUAL_BOUNDS = Bounds()


def context(title: str, messages: Sequence[Said], bounds: Bounds = USUAL_BOUNDS) -> str:
    """Other messages, as many and as much of each as the bounds allow."""
    lines = [_line(each, bounds.message_characters) for each in fitting(messages, bounds)]
    left_out = len(messages) - len(lines)
    if left_out:
        lines.insert(1, f"({left_out} messages left out)")
    return block(title, lines)


def block(title: str, quoted_lines: Iterable[str]) -> str:
    return "\n".join([f"{title}:", "<slack_context>", *quoted_lines, "</slack_context>"])


def fitting(messages: Sequence[Said], bounds: Bounds) -> list[Said]:
    """The messages that fit: the first, which is often the subject, and an unbroken run."""
    last = len(messages) - 1
    focus = next((at for at, each in enumerate(messages) if each.ts == bounds.focus), last)
    room = bounds.total_characters - len(_line(messages[0], bounds.message_characters))
    kept = [0]
    for position in sorted(range(1, last + 1), key=lambda each: abs(each - focus)):
        room -= len(_line(messages[position], bounds.message_characters))
        if room < 0:
            break
        kept.append(position)
    return [messages[position] for position in sorted(kept)]


def quote(value: object) -> str:
    """JSON on one line, so that nobody's words can close a tag or pose as another message."""
    return json.dumps(value, ensure_ascii=False).replace("</", "<\\/")


def when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _line(said: Said, limit: int) -> str:
    cut = "… (cut)" if len(said.text) > limit else ""
    text = said.text[:limit] + cut
    return quote({"id": said.ts, "from": said.author, "time": when(said.at), "text": text})
