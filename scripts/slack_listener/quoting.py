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


def context(title: str, messages: Sequence[Said], limit: int = MESSAGE_CHARACTERS) -> str:
    """Other messages, bounded, and each cut to `limit` characters."""
    lines = [_line(each, limit) for each in fitting(messages, limit)]
    left_out = len(messages) - len(lines)
    if left_out:
        lines.insert(1, f"({left_out} messages left out)")
    return "\n".join([f"{title}:", "<slack_context>", *lines, "</slack_context>"])


def fitting(messages: Sequence[Said], limit: int) -> list[Said]:
    """Those that a context has room for: the first, which is often the subject, and the newest."""
    room, newest = CONTEXT_CHARACTERS - len(_line(messages[0], limit)), []
    for message in reversed(messages[1:]):
        room -= len(_line(message, limit))
        if room < 0:
            break
        newest.append(message)
    return [messages[0], *reversed(newest)]


def quote(value: object) -> str:
    """JSON on one line, so that nobody's words can close a tag or pose as another message."""
    return json.dumps(value, ensure_ascii=False).replace("</", "<\\/")


def when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def _line(said: Said, limit: int) -> str:
    cut = "… (cut)" if len(said.text) > limit else ""
    text = said.text[:limit] + cut
    return quote({"id": said.ts, "from": said.author, "time": when(said.at), "text": text})
