"""How Slack turns text into blocks, and which parts of it notify people."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any
from xml.sax.saxutils import unescape

from .loopback import Json

TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
PING = re.compile(r"<(?:!(?:channel|here|everyone|subteam\^\w+)|@[UW]\w+)(?:\|[^<>]*)?>")
FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
LINE_KINDS = {
    "header": re.compile(r" {0,3}#{1,6}\s"),
    "divider": re.compile(r" {0,3}([-*_])\1{2,}\s*$"),
    "table": re.compile(r"\s*\|"),
}


def typed_blocks(text: str) -> list[Json]:
    """The rich-text twin that Slack's composer sends beside `text`."""
    elements, position = [], 0
    for token in TOKEN.finditer(text):
        elements += [_text(unescape(text[position : token.start()])), _element(*token.groups())]
        position = token.end()
    elements.append(_text(unescape(text[position:])))
    return [_rich_text([element for element in elements if element.get("text") != ""])]


def expand_markdown(markdown: str) -> list[Json]:
    """One block for each heading, rule, table, code fence and stretch of prose between them."""
    blocks: list[Json] = []
    for (kind, _), group in groupby(_classified_lines(markdown), key=lambda pair: pair[0]):
        lines = [line for _, line in group]
        text = "\n".join(lines).strip("\n")
        if kind == "header":
            blocks.append({"type": kind, "text": {"type": "plain_text", "text": text.lstrip("# ")}})
        elif kind == "divider":
            blocks.append({"type": kind})
        elif kind == "table":
            blocks.append({"type": kind, "rows": [_row(row) for row in lines if row.strip("|-: ")]})
        elif kind == "code":
            blocks.append(_rich_text([_text(text)], "rich_text_preformatted"))
        elif text.strip():
            blocks.append(_rich_text([_text(unescape(text))]))
    return blocks


def live_pings(content: Any) -> Iterator[str]:
    """Every mention in a call's text, blocks or chunks that would notify someone.

    Nothing documents that a code fence disarms one, so only literal text elements count as inert.
    """
    match content:
        case str():
            yield from PING.findall(content)
        case {"type": "plain_text" | "raw_text" | "text" | "button"}:
            pass
        case {"type": "broadcast", "range": audience}:
            yield f"<!{audience}>"
        case {"type": "usergroup", "usergroup_id": group}:
            yield f"<!subteam^{group}>"
        case {"type": "user", "user_id": user}:
            yield f"<@{user}>"
        case dict() | list():
            for part in content.values() if isinstance(content, dict) else content:
                yield from live_pings(part)


def _classified_lines(markdown: str) -> Iterator[tuple[tuple[str, int], str]]:
    """Each line with a key that it shares with the other lines of its block."""
    lines = enumerate(markdown.split("\n"))
    for number, line in lines:
        if fence := FENCE.match(line):
            yield ("code", number), ""
            for _, code in lines:
                if code.strip().startswith(fence[1]) and not code.strip().strip(fence[1][0]):
                    break
                yield ("code", number), code
        else:
            kind = next((kind for kind, rule in LINE_KINDS.items() if rule.match(line)), "prose")
            yield (kind, number if kind in ("header", "divider") else 0), line


def _element(target: str, label: str | None) -> Json:
    if target.startswith("@"):
        return {"type": "user", "user_id": target[1:]}
    if target.startswith("#"):
        return {"type": "channel", "channel_id": target[1:]}
    if target.startswith("!subteam^"):
        return {"type": "usergroup", "usergroup_id": target.removeprefix("!subteam^")}
    if target.startswith("!"):
        return {"type": "broadcast", "range": target[1:]}
    return {"type": "link", "url": unescape(target)} | ({"text": unescape(label)} if label else {})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _row(line: str) -> list[Json]:
    cells = line.strip().strip("|").split("|")
    return [{"type": "raw_text", "text": cell.strip()} for cell in cells]


def _rich_text(elements: list[Json], kind: str = "rich_text_section") -> Json:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": elements}]}
