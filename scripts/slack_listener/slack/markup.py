"""Slack's markup: reading what comes in, and disarming what goes out."""

import re
from collections.abc import Callable

# Apps leave `<` unescaped in fields that are not mrkdwn, so only Slack's own forms are tokens.
_TARGETS = (
    r"[@#][\w.-]++",
    r"!(?:here|channel|everyone|group|\w++\^[^<>|]*+|\w++(?=\|))",
    r"(?:[a-z][a-z0-9+.-]*+://|mailto:|tel:)[^<>|]*+",
    r"(?:[a-z][a-z0-9+.-]*+:(?!:)|www\.)[^<>|\s]*+(?=\|)",
)
_TOKEN_OR_ESCAPE = re.compile(rf"<((?i:{'|'.join(_TARGETS)}))(?:\|([^<>]*+))?>|&(amp|lt|gt);")
_UNNAMED_CHANNEL = re.compile(r"<#(C[A-Z0-9]++)\|?>")
_UNNAMED_GROUP = re.compile(r"<!subteam\^(S[A-Z0-9]++)\|?>")
_ESCAPES = {"amp": "&", "lt": "<", "gt": ">"}
_MENTION = re.compile(r"<@([UWB][A-Z0-9]+)(?:\|[^<>]*)?>")
_NOTIFYING = r"(?=@[UWB]|!(?:here|channel|everyone|group|subteam))"
_LIVE_TOKEN = re.compile(f"<{_NOTIFYING}", re.IGNORECASE)
_BARE_BROADCAST = re.compile(r"(?<![\w/])@(?=(?:here|channel|everyone)\b(?![.(-]\w))", re.I)
_WORD_JOINER = "\u2060"
_BROKEN_TOKEN = re.compile(f"<{_WORD_JOINER}{_NOTIFYING}", re.IGNORECASE)
_BROKEN_BROADCAST = re.compile(f"@{_WORD_JOINER}(?=here|channel|everyone)", re.IGNORECASE)


def readable(text: str, name_of: Callable[[str], str] = str) -> str:
    """The text as a person sees it. A single pass keeps an escaped token as text."""

    def show(match: re.Match[str]) -> str:
        if match[3]:
            return _ESCAPES[match[3]]
        target, label = unescape(match[1]), unescape(match[2] or "")
        if target.startswith("@"):
            return "@" + name_of(target[1:])
        if target.startswith("#"):
            return "#" + (label or name_of(target[1:]))
        if target.startswith("!subteam^"):
            return label or f"@{name_of(target.removeprefix('!subteam^'))} (a user group)"
        if target.startswith("!"):
            return label or "@" + target[1:]
        # Slack links what looks like an address; the label is then what was typed.
        if not label or target in (label, f"http://{label}", f"mailto:{label}"):
            return label or target
        return f"{label} ({target})"

    return _TOKEN_OR_ESCAPE.sub(show, text)


def prose(text: str) -> str:
    """What the author spelled out, without the addresses of links."""

    def show(match: re.Match[str]) -> str:
        if match[3]:
            return _ESCAPES[match[3]]
        label = unescape(match[2] or "")
        if match[1].startswith(("@", "#", "!")):
            return f" {match[1][0].replace('!', '@')}{label.lstrip('@')} " if label else " "
        return " " if "." in label else label

    return _TOKEN_OR_ESCAPE.sub(show, text)


def mentions(text: str) -> list[str]:
    return _MENTION.findall(text)


def unnamed_channels(text: str) -> list[str]:
    """The channels that are mentioned by their id alone."""
    return _UNNAMED_CHANNEL.findall(text)


def unnamed_groups(text: str) -> list[str]:
    """The user groups that are mentioned by their id alone."""
    return _UNNAMED_GROUP.findall(text)


def without_mention(text: str, *users: str) -> str:
    return _MENTION.sub(lambda match: " " if match[1] in users else match[0], text)


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return re.sub(r"&(amp|lt|gt);", lambda match: _ESCAPES[match[1]], text)


def inert(markdown: str) -> str:
    """Text that notifies nobody, however it is later cut or wrapped.

    An invisible character breaks each mention. `outgoing` takes it out of code again.
    """
    broken = _LIVE_TOKEN.sub("<" + _WORD_JOINER, markdown)
    return _BARE_BROADCAST.sub("@" + _WORD_JOINER, broken)


def mended(text: str) -> str:
    """Undo `inert`. The result may go only where Slack takes text literally."""
    return _BROKEN_TOKEN.sub("<", _BROKEN_BROADCAST.sub("@", text))


def with_escaped_mentions(text: str) -> str:
    """Give the tokens that `inert` broke Slack's own escape, which works outside code."""
    return _BROKEN_TOKEN.sub("&lt;", text)


def spelled_out(text: str, but: str = "\n\t") -> str:
    """The text with each character that would not show written as its escape."""
    return "".join(
        each if each.isprintable() or each in but else ascii(each)[1:-1] for each in text
    )


def fenced(text: str, language: str = "") -> str:
    """A code block that `text` cannot close or hide anything in."""
    visible = spelled_out(text)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", visible)), default=0))
    return f"{fence}{language}\n{visible}\n{fence}"


def code(text: str) -> str:
    """A short name as inline code."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
