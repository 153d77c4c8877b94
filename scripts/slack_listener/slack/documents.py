"""Canvases and emails, which Slack serves as HTML, turned into text with Markdown's signs."""

import html
import re

# The standard parser takes quadratic time on some broken pages, and raises on others.
_TAG = re.compile(r"<(/?[a-zA-Z!][\w-]*+)([^<>]*+)>")
_ADDRESS = re.compile(r"""\b(?:href|src)=["']([^"']*+)""")
_CHECKED = re.compile(r"""(?<![\w-])checked\b""")
_SPACE = re.compile(r"\s+")
_BLANK_LINES = re.compile(r"\n{3,}")
_UNSEEN = ("script", "style", "title")
_SIGNS = {
    **{f"h{level}": f"\n\n{'#' * level} " for level in range(1, 7)},
    **{f"/h{level}": "\n" for level in range(1, 7)},
    **dict.fromkeys(("br", "/p", "/div", "/ul", "/ol", "table", "/table", "/blockquote"), "\n"),
    **dict.fromkeys(("pre", "/pre"), "\n```\n"),
    **dict.fromkeys(("s", "/s", "del", "/del"), "~~"),
    **dict.fromkeys(("/td", "/th"), " | "),
    "tr": "\n| ",
    "li": "\n- ",
    "hr": "\n---\n",
    "blockquote": "\n> ",
}


def as_text(page: str) -> str:
    parts = _TAG.split(page)
    shown, address = [html.unescape(parts[0])], ""
    is_code = is_in_row = False
    for name, attributes, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        tag = name.lower()
        is_code = tag == "pre" or (is_code and tag != "/pre")
        is_in_row = tag == "tr" or (is_in_row and tag not in ("/tr", "/table"))
        sign = _SIGNS.get(tag, "")
        shown.append(sign.replace("\n", " ") if is_in_row and tag != "tr" else sign)
        if tag == "li" and _CHECKED.search(attributes):
            shown.append("[x] ")
        elif tag == "img":
            shown.append(f"(image: {_address(attributes)})")
        elif tag in ("a", "lnk"):
            address = _address(attributes)
        elif tag in ("/a", "/lnk") and address:
            shown.append(f" ({address})")
            address = ""
        if tag not in _UNSEEN:
            shown.append(html.unescape(after if is_code else _SPACE.sub(" ", after)))
    lines = (line.rstrip() for line in "".join(shown).split("\n"))
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip() + "\n"


def _address(attributes: str) -> str:
    found = _ADDRESS.search(attributes)
    return html.unescape(found[1]) if found else ""
