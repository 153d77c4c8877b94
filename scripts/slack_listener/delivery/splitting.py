"""Cutting Markdown into messages that Slack accepts, each of which renders by itself."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Slack allows 12,000 "characters", and 50 blocks once Markdown is expanded. Counting bytes
# keeps under the first however it counts.
LIMIT_BYTES = 10_000
LAYOUT_LIMIT = 20  # Each heading, rule, table or code block can make two blocks.
LONGEST_CHARACTERS = 1_000_000  # This already makes a hundred messages.
CUT_SHORT = "The rest is left out, as it is too long to post."

_LINE = re.compile(r"[^\n]*+\n|[^\n]++")  # `splitlines` would also end one at a form feed.
# The fence's margin, which may hold a list item's mark, and then its own marks.
_FENCE = re.compile(r"([ \t]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)(`{3,}+(?=[^`]*+$)|~{3,}+)")
_CODE_INDENT = 4  # A fence that is indented this much further is part of the code.
_HEADING_OR_RULE = re.compile(r" {0,3}(?:#{1,6}\s|(?:[-*_] *+){3,}+$)")
_TABLE_RULE = re.compile(r"[\s|:]*-[\s|:-]*$")


class _Block(NamedTuple):
    body: str
    is_layout: bool = False
    head: str = ""  # This is repeated on every piece: an opening fence, or a table's header.
    tail: str = ""  # This closes every piece that is cut short.


def split(markdown: str, limit_bytes: int = LIMIT_BYTES) -> list[str]:
    """The time taken is linear in the text's length. Nesting is not followed, so has no limit."""
    if len(markdown) > LONGEST_CHARACTERS:
        return [*split(markdown[:LONGEST_CHARACTERS], limit_bytes), CUT_SHORT]
    parts, size, layout = [""], 0, 0
    for block in _blocks(_LINE.findall(markdown)):
        for piece in _pieces(block, limit_bytes):
            size, layout = size + _size(piece), layout + block.is_layout
            if size > limit_bytes or layout > LAYOUT_LIMIT:
                parts.append("")
                size, layout = _size(piece), block.is_layout
            parts[-1] += piece
    return [part.strip("\n") for part in parts if part.strip()]


def _blocks(lines: list[str]) -> Iterator[_Block]:
    start = 0
    while start < len(lines):
        line, end = lines[start], start + 1
        fence = _FENCE.match(line)
        if fence:
            margin, marks = _width(fence[1]), fence[2]
            while end < len(lines) and not _closes(lines[end], marks, margin):
                end += 1
            end += 1
            closing = f"{' ' * margin}{marks}\n"
            yield _Block("".join(lines[start + 1 : end]), is_layout=True, head=line, tail=closing)
        elif _starts_table(lines, start):
            while end < len(lines) and "|" in lines[end]:
                end += 1
            header = line + lines[start + 1]
            yield _Block("".join(lines[start + 2 : end]), is_layout=True, head=header)
        elif _HEADING_OR_RULE.match(line):
            yield _Block(line, is_layout=True)
        else:
            while end < len(lines) and lines[end - 1].strip() and not _starts_layout(lines, end):
                end += 1
            yield _Block("".join(lines[start:end]))
        start = end


def _closes(line: str, marks: str, margin: int) -> bool:
    bare = line.strip(" \t\r\n")
    if not bare.startswith(marks) or bare.strip(marks[0]):
        return False
    return _width(line[: line.index(marks)]) < margin + _CODE_INDENT


def _width(margin: str) -> int:
    return len(margin.expandtabs(_CODE_INDENT))


def _starts_table(lines: list[str], at: int) -> bool:
    below = lines[at + 1] if at + 1 < len(lines) else ""
    return "|" in lines[at] and "|" in below and bool(_TABLE_RULE.match(below))


def _starts_layout(lines: list[str], at: int) -> bool:
    line = lines[at]
    return bool(_FENCE.match(line) or _HEADING_OR_RULE.match(line) or _starts_table(lines, at))


def _pieces(block: _Block, limit_bytes: int) -> Iterator[str]:
    body, _, head, tail = block
    if _size(head + tail) > limit_bytes // 2:  # They are too big to repeat.
        body, head, tail = head + body, "", ""
    start = 0
    while _size(head + body[start : start + limit_bytes + 1]) > limit_bytes:
        room = limit_bytes - _size(head + tail) - 1
        fits = body[start : start + room].encode()[:room].decode(errors="ignore")
        # The last line is left for the next piece, which is then never a closing fence alone.
        line_end = fits.rstrip().rfind("\n") + 1
        piece = fits[: line_end or fits.rfind(" ") + 1 or len(fits)]
        yield head + piece + ("" if piece.endswith("\n") else "\n") + tail
        start += len(piece)
    yield head + body[start:]


def _size(text: str) -> int:
    return len(text.encode())
