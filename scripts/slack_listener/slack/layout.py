"""What a reader sees in blocks and attachments, as lines in Slack's markup.

Slack keeps adding kinds of block. So every field is shown unless it is known to be hidden.
"""

import re
from datetime import UTC, datetime
from typing import Any

from slack_listener.slack import markup
from slack_listener.slack.decoding import TOO_DEEP, Json, count, mapping, sequence, text

DEEPEST = 40

# A payload's own order means nothing. These fields lead, in the order in which Slack draws them.
_LEADING = (
    *("pretext", "service_name", "author_name", "author_subname", "author_link", "label", "name"),
    *("title", "rich_text_title", "title_link", "title_url", "subtitle", "caption", "text"),
    *("description", "body", "value", "fields", "blocks", "child_blocks", "elements", "rows"),
)
_HIDDEN = re.compile(
    r"(?:.*_)?(?:ids?|ts|type|icon|icon_url|icon_name|width|height|bytes|style|color|html|team"
    r"|alignment|config|settings)|thumb.*|fallback|confirm|mrkdwn_in|markdown_in|source|filter"
    r"|workflow|agent_prompt.*|grid_lines|accessibility_label|original_url|files|subtype|align",
    re.DOTALL,
)
_MENTIONS = {
    "user": ("@", "user_id"),
    "canvas_user_mention": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "usergroup": ("!subteam^", "usergroup_id"),
    "broadcast": ("!", "range"),
}
_ID = re.compile(r"\w+", re.ASCII)
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*+:", re.IGNORECASE)
_LAST_DATE = 253_402_300_799  # This is the end of the year 9999.
_DEEPEST_INDENT = 8


def lines(node: Any, depth: int = 0) -> list[str]:
    if depth > DEEPEST:
        return [TOO_DEEP]
    if isinstance(node, list):
        found = [line for each in node for line in lines(each, depth + 1)]
    elif isinstance(node, dict):
        found = _block(node, depth + 1)
    else:
        found = [_scalar(node)]
    return [line for line in found if line.strip()]


def link(address: str, label: str = "") -> str:
    """Anything but a real address stays text, because it could otherwise pose as a mention."""
    if not _ADDRESS.match(address):
        return markup.escape(f"{label} {address}".strip())
    target = markup.escape(address).replace("|", "%7C")
    return f"<{target}|{markup.escape(label)}>" if label else f"<{target}>"


def _block(node: Json, depth: int) -> list[str]:
    match text(node.get("type")):
        case "plain_text":
            return [markup.escape(markup.unescape(text(node.get("text"))))]
        case "raw_text" | "text":
            return [markup.escape(text(node.get("text")))]
        case "rich_text_section":
            return [_run(node, depth)]
        case "rich_text_quote":
            return ["&gt; " + _run(node, depth).replace("\n", "\n&gt; ")]
        case "rich_text_preformatted":
            return [f"```\n{_run(node, depth)}\n```"]
        case "rich_text_list":
            return _list(node, depth)
        case "button" | "workflow_button" | "icon_button":
            parts = [*lines(node.get("text"), depth), link(text(node.get("url")))]
            return [f"[{' '.join(filter(None, parts))}]"]
        case _:
            return _fields(node, depth) or lines(node.get("fallback"), depth)


def _fields(node: Json, depth: int) -> list[str]:
    names = [name for name in _LEADING if name in node]
    names += [name for name in node if name not in _LEADING and not _HIDDEN.fullmatch(name)]
    found = []
    for name in names:
        value = node[name]
        if name == "value" and node.get("text"):
            continue  # An option shows its text. Its value is meant for the app.
        if name == "rows":
            found += [_row(row, depth) for row in sequence(value)]
        elif name.endswith(("url", "link")) and isinstance(value, str):
            found.append(link(text(value)))
        elif name.startswith(("initial_", "selected_")):
            found += [f"(selected) {line}" for line in lines(value, depth)]
        elif name in _LEADING or not isinstance(value, int | float):  # Other numbers are layout.
            found += lines(value, depth)
    # A field of an attachment, or a point of a chart, reads as one line.
    is_pair = "value" in node and len(found) == 2
    return [": ".join(found)] if is_pair else [line for line in found if line]


def _row(row: Any, depth: int) -> str:
    cells = row if isinstance(row, list) else sequence(mapping(row).get("items")) or [row]
    shown = (" ".join(lines(cell, depth + 1)).replace("\n", " ") for cell in cells)
    return "| " + " | ".join(shown) + " |"


def _list(node: Json, depth: int) -> list[str]:
    indent = "    " * min(count(node.get("indent")), _DEEPEST_INDENT)
    is_ordered = node.get("style") == "ordered"
    items = enumerate(sequence(node.get("elements")), count(node.get("offset")) + 1)
    return [
        indent + (f"{number}. " if is_ordered else "• ") + "\n".join(lines(item, depth))
        for number, item in items
    ]


def _run(node: Json, depth: int) -> str:
    return "".join(_inline(each, depth) for each in sequence(node.get("elements"))).rstrip("\n")


def _inline(element: Any, depth: int) -> str:
    if not isinstance(element, dict):
        return markup.escape(text(element))
    shown, style = _unstyled(element, depth), mapping(element.get("style"))
    # Only these two styles change what words mean.
    if style.get("code"):
        shown = f"`{shown}`"
    return f"~{shown}~" if style.get("strike") else shown


def _unstyled(element: Json, depth: int) -> str:
    kind = text(element.get("type"))
    label = text(element.get("text")) or text(element.get("label"))
    if kind in _MENTIONS:
        sign, field = _MENTIONS[kind]
        target = text(element.get(field))
        return f"<{sign}{target}>" if _ID.fullmatch(target) else ""
    if kind == "emoji":
        name = text(element.get("name"))
        return markup.escape(f":{name}:") if name else ""
    if kind == "date":
        at = datetime.fromtimestamp(min(count(element.get("timestamp")), _LAST_DATE), UTC)
        label = text(element.get("fallback")) or f"{at:%Y-%m-%d %H:%M} UTC"
    if address := text(element.get("url")):
        return link(address, label)
    if label or kind == "text":
        return markup.escape(label)
    # A reference that carries nothing but ids still shows the reader that something is there.
    return " ".join(lines(element, depth)) or markup.escape(f"[{kind}]")


def _scalar(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return text(value)
    return str(value) if abs(value) < 2**63 else ""
