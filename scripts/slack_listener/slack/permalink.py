"""Slack's links to messages. They are read here, never fetched."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from slack_listener.thread_key import ThreadKey

TS = re.compile(r"\d{10}\.\d{6}", re.ASCII)
_PATH = re.compile(r"/archives/([CGD][A-Z0-9]+)/p(\d{10})(\d{6})/?", re.ASCII)
_IN_TEXT = re.compile(r"https://[\w.-]+/archives/\w+/p\d+/?(?:\?[\w=&;.%-]*\w)?", re.ASCII)


class Permalink(NamedTuple):
    host: str
    thread: ThreadKey
    ts: str


def parse(link: str) -> Permalink:
    """Raises ValueError for anything but a link to one message."""
    parts = urlsplit(link.strip().strip("<>").partition("|")[0].replace("&amp;", "&"))
    found = _PATH.fullmatch(parts.path)
    if parts.scheme != "https" or not parts.hostname or not found:
        raise ValueError("expected a message's link (in Slack: More actions, Copy link)")
    ts = f"{found[2]}.{found[3]}"
    thread_ts = parse_qs(parts.query).get("thread_ts", [ts])[0]
    if not TS.fullmatch(thread_ts):
        raise ValueError("the link's thread_ts is not a Slack timestamp")
    return Permalink(parts.hostname, ThreadKey(found[1], thread_ts), ts)


def find_all(text: str) -> list[Permalink]:
    """The first link to each message, in plain text or in Slack's markup."""
    found: dict[tuple[str, str], Permalink] = {}
    for candidate in _IN_TEXT.findall(text):
        with suppress(ValueError):
            link = parse(candidate)
            found.setdefault((link.thread.channel, link.ts), link)
    return list(found.values())


def build(workspace_url: str, thread: ThreadKey, ts: str) -> str:
    link = f"{workspace_url.rstrip('/')}/archives/{thread.channel}/p{ts.replace('.', '')}"
    return link if ts == thread.ts else f"{link}?thread_ts={thread.ts}"
