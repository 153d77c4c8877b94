"""Slack's messages as the agent is shown them: bounded, and quoted so that they stay data."""

import json
from collections.abc import Mapping, Sequence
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


def said(message: Message, names: Mapping[str, str]) -> Said:
    """A message as a reader sees it."""
    author = names.get(message.user) or message.bot_name or message.author
    text = markup.readable(message.whole_text, lambda user: names.get(user, user))
    return Said(author, message.ts, text)


def context(title: str, messages: Sequence[Said]) -> str:
    """Other messages, bounded: the first, which is often the subject, and then the newest."""
    lines = [_line(each) for each in messages]
    room, kept = CONTEXT_CHARACTERS - len(lines[0]), 0
    for line in reversed(lines[1:]):
        room -= len(line)
        if room < 0:
            break
        kept += 1
    left_out = len(lines) - 1 - kept
    if left_out:
        lines[1 : 1 + left_out] = [f"({left_out} messages left out)"]
    return "\n".join([f"{title}:", "<slack_context>", *lines, "</slack_context>"])


def quote(value: object) -> str:
    """JSON on one line, so that nobody's words can close a tag or pose as another message."""
    return json.dumps(value, ensure_ascii=False).replace("</", "<\\/")


def when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _line(said: Said) -> str:
    cut = "… (cut)" if len(said.text) > MESSAGE_CHARACTERS else ""
    text = said.text[:MESSAGE_CHARACTERS] + cut
    return quote({"id": said.ts, "from": said.author, "time": when(said.at), "text": text})
