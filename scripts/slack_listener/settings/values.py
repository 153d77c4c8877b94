"""Readers for values as people type them. Each raises ValueError saying what it expected."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# A value is text from the environment, or whatever TOML made of it.
type Reader[T] = Callable[[Any], T]

_CHANNEL_ID = re.compile(r"[CGD](?=[A-Z]*\d)[A-Z0-9]+|[cgd]\d[a-z0-9]{7,}")
_CHANNEL_LINK = re.compile(
    r"(?:https://[\w.-]+/(?:archives|client/\w+)/|<#)([CGD][A-Z0-9]+)(?:[/?|>]\S*)?"
)
_ACCOUNT_ID = re.compile(r"(?:<?@)?([UWB](?=[A-Z]*\d)[A-Z0-9]+)(?:\|[^>]*)?>?", re.IGNORECASE)
_OWN_KEY = re.compile(
    r"SLACK_(BOT|USER|APP)_TOKEN|(LLM|AUTOMATION|AGENT_SERVER)_\w+|(SESSION|OPENHANDS)_API_KEY"
)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("expected text")
    value = value.strip()
    # Crontabs, Docker's --env-file and word processors leave the quotes in.
    quoted = re.fullmatch(r"""["'“‘]([^"'“”‘’]*)["'”’]""", value)
    return quoted[1].strip() if quoted else value


def flag(value: Any) -> bool:
    word = text(str(value)).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("expected true or false")
    return word in ("true", "yes", "on", "1")


def number(least: float = 0, most: float = math.inf) -> Reader[float]:
    def read(value: Any) -> float:
        typed = text(str(value))
        if not re.fullmatch(r"\d[\d_]*\.?\d*|\.\d+", typed) or not least <= float(typed) <= most:
            bound = f"{least:g} or more" if most == math.inf else f"{least:g} to {most:g}"
            raise ValueError(f"expected a plain number, {bound}")
        return float(typed)

    return read


def count(least: int = 0, most: float = math.inf) -> Reader[int]:
    def read(value: Any) -> int:
        amount = number(least, most)(value)
        if not amount.is_integer():
            raise ValueError("expected a whole number")
        return int(amount)

    return read


def megabytes(value: Any) -> float:
    """A size, in megabytes unless it names its unit."""
    size = re.fullmatch(r"(\d[\d_]*\.?\d*) ?(?:([mgt])(?:i?b)?)?", text(str(value)).lower())
    amount = float(size[1]) * {"g": 1000, "t": 1_000_000}.get(size[2], 1) if size else 0
    if not 1 <= amount <= 1e9:
        raise ValueError("expected a size of at least 1 MB, such as 500 or 4 GB")
    return amount


def choice(*options: str) -> Reader[str]:
    def read(value: Any) -> str:
        word = re.sub(r"[\s_]+", "-", re.sub(r"\s*\+\s*", "+", text(value).lower()))
        if word not in options:
            raise ValueError(f"expected one of {', '.join(options)}")
        return word

    return read


def several[T](item: Reader[T], separators: str = r"[,;\s]") -> Reader[tuple[T, ...]]:
    """A list. One malformed entry refuses it whole: lists grant access."""

    def read(value: Any) -> tuple[T, ...]:
        entries = value if isinstance(value, list) else re.split(separators, text(value))
        items = []
        for entry in filter(None, map(text, entries)):
            try:
                items.append(item(entry))
            except ValueError as error:
                raise ValueError(f"{entry!r}: {error}") from None
        return tuple(dict.fromkeys(items))

    return read


def token(*prefixes: str) -> Reader[str]:
    def read(value: Any) -> str:
        typed = text(value)
        if not typed.startswith(prefixes) or not re.fullmatch(r"[\w.-]+", typed, re.ASCII):
            raise ValueError(f"expected a token that starts with {prefixes[0]}")
        return typed

    return read


def url(value: Any) -> str:
    parts = urlsplit(text(value))
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an http:// or https:// address")
    return text(value)


def path(value: Any) -> Path:
    return Path(text(value)).expanduser()


def emoji(value: Any) -> str:
    name = text(value).strip(":").lower()
    if not re.fullmatch(r"[a-z0-9_+'-]+(::skin-tone-\d)?", name):
        raise ValueError("expected an emoji's name, such as eyes")
    return name


def channel(value: Any) -> str:
    """A channel's id, or its `#name`."""
    typed = text(value)
    if link := _CHANNEL_LINK.fullmatch(typed):
        return link[1]
    if _CHANNEL_ID.fullmatch(typed):
        return typed.upper()
    if re.fullmatch(r"#?\w[\w.-]*", typed):
        return "#" + typed.removeprefix("#").lower()
    raise ValueError("expected a channel's id, #name or link")


def account(value: Any) -> str:
    if not (found := _ACCOUNT_ID.fullmatch(text(value))):
        raise ValueError("expected an id such as U012AB3CD (in a profile: Copy member ID)")
    return found[1].upper()


def account_or_members(value: Any) -> str:
    return "members" if text(value).lower() == "members" else account(value)


def agent_secret(value: Any) -> str:
    name = text(value).removeprefix("$")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError("expected a variable's name")
    if _OWN_KEY.fullmatch(name):
        raise ValueError("the listener's own keys never go to the agent")
    return name


def repository(value: Any) -> str:
    address = text(value)
    if not re.match(r"(https?|ssh|file)://|/|\w[\w.-]*@\w[\w.-]*:", address):
        raise ValueError("expected a git address or an absolute path")
    if address.startswith("http") and "@" in urlsplit(address).netloc:
        raise ValueError("keep credentials out of the address; use a git credential helper")
    return address


def tables(value: Any) -> dict[str, dict[str, Any]]:
    """Named tables: JSON in the environment, native in TOML."""
    found = json.loads(value) if isinstance(value, str) else value
    if not isinstance(found, dict) or not all(isinstance(each, dict) for each in found.values()):
        raise ValueError("expected one table of options per name")
    return found


def assignments(value: Any) -> dict[str, str]:
    """Variables: `NAME=value` pairs in the environment, a table in TOML."""
    if isinstance(value, dict):
        return {name: str(each) for name, each in value.items()}
    return dict(pair.split("=", 1) for pair in several(text, separators=",")(value))
