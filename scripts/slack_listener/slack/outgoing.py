"""The last step before Markdown is sent: code arrives as written, and only our mentions notify.

`markup.inert` has broken every mention in untrusted text with an invisible character, in code
too, so that no splitting or joining can arm one. Slack does not promise that a fence disarms a
mention, and an escape inside one would show. So code that holds a broken mention is mended and
sent as literal rich text, which Slack never parses. If Slack and this module disagree about where
code ends, only the layout suffers.
"""

import re
import textwrap
from collections import deque
from collections.abc import Iterator
from itertools import groupby

from slack_listener.slack import markup
from slack_listener.slack.decoding import Json

_FENCE = re.compile(r"([ \t>]*+(?:(?:[-*+]|\d{1,9}[.)]) ++)?)(`{3,}+(?=[^`]*+$)|~{3,}+)")
_BACKTICKS = re.compile(r"(`+)")
_BULLET = re.compile(r"^( *+)[-*+] ")
_LIST_ITEM = re.compile(r"[ \t]*+(?:[-*+]|\d{1,9}[.)]) ++")
_CODE_INDENT = 4
_TABLE_ROW_OR_HEADING = re.compile(r"\s*+(?:\||#{1,6} )")
_MENTION = re.compile(r"<@([UW][A-Z0-9]++)>")
_INLINE = re.compile(
    rf"{_MENTION.pattern}|\[([^][]++)\]\((https?://[^\s()\[\]]++)\)|(\*\*)",
)


def content(markdown: str) -> Json:
    """The arguments that make chat.postMessage show this Markdown."""
    laid_out = blocks(markdown)
    if [each["type"] for each in laid_out] == ["markdown"]:
        return {"markdown_text": laid_out[0]["text"]}
    return {"blocks": laid_out, "text": plain(markdown)}


def blocks(markdown: str) -> list[Json]:
    if markup.mended(markdown) == markdown:
        return [{"type": "markdown", "text": markdown}]
    found: list[Json] = []
    for is_markdown, group in groupby(_parts(markdown), lambda part: isinstance(part, str)):
        parts = list(group)
        if not is_markdown:
            found.append({"type": "rich_text", "elements": parts})
        elif (text := "\n".join(map(str, parts))).strip():
            found.append({"type": "markdown", "text": text})
    return found


def plain(markdown: str) -> str:
    """Text for Slack to show as it is. Only a person's mention that `inert` never saw is live."""
    parts = _MENTION.split(markdown)
    parts[0::2] = [markup.escape(markup.mended(each)) for each in parts[0::2]]
    parts[1::2] = [f"<@{user}>" for user in parts[1::2]]
    return "".join(parts)


def _parts(markdown: str) -> Iterator[str | Json]:
    """Each line or block of code, as Markdown or else as an element of rich text."""
    lines = deque(markdown.split("\n"))
    margins = [0]  # These are the columns at which the text of each open list item starts.
    is_in_paragraph = False
    while lines:
        line = lines.popleft()
        fence, item = _FENCE.match(line), _LIST_ITEM.match(line)
        while line.strip() and _indent(line) < margins[-1] and (item or not is_in_paragraph):
            margins.pop()
        code_column = margins[-1] + _CODE_INDENT
        if not (fence or is_in_paragraph) and line.strip() and _indent(line) >= code_column:
            yield _indented(line, code_column, lines)
            continue
        if item:
            margins.append(len(item[0].expandtabs(_CODE_INDENT)))
        is_in_paragraph = bool(line.strip()) and not (fence or _TABLE_ROW_OR_HEADING.match(line))
        yield _fenced(line, fence, lines) if fence else _line(line)


def _indent(line: str) -> int:
    return len(line.removesuffix(line.lstrip(" \t")).expandtabs(_CODE_INDENT))


def _indented(first: str, column: int, lines: deque[str]) -> str | Json:
    """Take the lines that are blank, or indented as far as `column`."""
    source = [first]
    while lines and (not lines[0].strip() or _indent(lines[0]) >= column):
        source.append(lines.popleft())
    code = textwrap.dedent("\n".join(source)).rstrip("\n")
    return _code_block(code, source)


def _fenced(opening: str, fence: re.Match[str], lines: deque[str]) -> str | Json:
    """Take lines up to the closing fence, or to the end if there is none."""
    prefix, marks = fence.groups()
    margin = " \t>" if ">" in prefix else " \t"
    source, code = [markup.with_escaped_mentions(opening)], []
    while lines:
        line = lines.popleft()
        source.append(line)
        bare = line.lstrip(margin)
        indent = len(line) - len(bare)
        is_closing = bare.startswith(marks) and not bare.rstrip().strip(marks[0])
        if is_closing and indent < len(prefix) + 4:
            break
        code.append(line[min(indent, len(prefix)) :])
    return _code_block("\n".join(code), source)


def _code_block(code: str, source: list[str]) -> str | Json:
    if markup.mended(code) == code:
        return "\n".join(source)
    return {"type": "rich_text_preformatted", "elements": [_literal(code)]}


def _line(line: str) -> str | Json:
    spans = list(_spans(line))
    has_broken_code = any(marks and markup.mended(text) != text for marks, text in spans)
    # Rich text cannot stand in a table or a heading, so there the invisible character stays.
    if not has_broken_code or _TABLE_ROW_OR_HEADING.match(line):
        return "".join(
            marks + text + marks if marks else markup.with_escaped_mentions(text)
            for marks, text in spans
        )
    return {"type": "rich_text_section", "elements": list(_elements(_BULLET.sub(r"\1• ", line)))}


def _spans(line: str) -> Iterator[tuple[str, str]]:
    """The line's stretches, each with the backticks that make it code, or with none."""
    parts = _BACKTICKS.split(line)
    last_position = {parts[position]: position for position in range(1, len(parts), 2)}
    position = 0
    while position < len(parts):
        part = parts[position]
        if position % 2 and last_position[part] > position:
            closing = parts.index(part, position + 1)
            yield part, "".join(parts[position + 1 : closing])
            position = closing
        else:
            yield "", part
        position += 1


def _elements(line: str) -> Iterator[Json]:
    is_bold = False
    for marks, text in _spans(line):
        if marks:
            is_padded = text.startswith(" ") and text.endswith(" ") and text.strip()
            yield _literal(text[1:-1] if is_padded else text, code=True, bold=is_bold)
            continue
        parts = [*_INLINE.split(text), None, None, None, None]
        for start in range(0, len(parts), 5):
            words, user, label, address, bold = parts[start : start + 5]
            if words:
                yield _literal(words, bold=is_bold)
            if user:
                yield {"type": "user", "user_id": user}
            elif address:
                yield {"type": "link", "url": address, "text": label}
            elif bold:
                is_bold = not is_bold


def _literal(text: str, **styles: bool) -> Json:
    style = {name: True for name, is_on in styles.items() if is_on}
    return {"type": "text", "text": markup.mended(text)} | ({"style": style} if style else {})
