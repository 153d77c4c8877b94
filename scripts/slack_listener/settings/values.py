"""Readers for values as people type them. Each raises ValueError saying what it expected."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from slack_listener.redaction import Mask
from slack_listener.settings import limits

# A value is text from the environment, or whatever TOML made of it.
type Reader[T] = Callable[[Any], T]

_CHANNEL_ID = re.compile(r"[CGD](?=[A-Z]*\d)[A-Z0-9]+|[cgd]\d[a-z0-9]{7,}")
_CHANNEL_LINK = re.compile(
    r"(?:https://[\w.-]+/(?:archives|client/\w+)/|<#)([CGD][A-Z0-9]+)(?:[/?|>]\S*)?"
)
_ACCOUNT_ID = re.compile(r"(?:<?@)?([UWB](?=[A-Z]*\d)[A-Z0-9]+)(?:\|[^>]*)?>?", re.IGNORECASE)
_GROUP_ID = re.compile(
    r"(?:<?!subteam\^|<?@)?(S(?=[A-Z]*\d)[A-Z0-9]+)(?:\|[^>]*)?>?", re.IGNORECASE
)
# What git refuses in a branch's name, and a leading dash, which would make it an option.
_NOT_IN_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|//|^[-/]|(^|/)\.|(\.lock|[./])$")
_OWN_KEY = re.compile(
    r"SLACK_(BOT|USER|APP)_TOKEN|(LLM|AUTOMATION|AGENT_SERVER)_\w+|(SESSION|OPENHANDS)_API_KEY"
)
_NUMBER = r"\d(?:_?\d){0,17}(?:\.\d*)?|\.\d+"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# A value without quotes runs up to the next `NAME=`, so it may hold commas and spaces.
_ASSIGNMENT = re.compile(
    rf"""(?:export\s+)?(?P<name>{_NAME})[ \t]*="""
    rf"""(?:[ \t]*+"(?P<double>[^"]*)"|[ \t]*+'(?P<single>[^']*)'"""
    rf"""||[ \t]*+(?P<bare>\S(?:[^,;\s]++|(?:[,;]|[^\S\n])++)*?))"""
    rf"""(?:[,;\s]++(?=(?:export\s+)?{_NAME}[ \t]*=)|[,;\s]*+\Z)"""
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
        if not re.fullmatch(_NUMBER, typed) or not least <= float(typed) <= most:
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
    size = re.fullmatch(rf"({_NUMBER}) ?(?:([mgt])(?:i?b)?)?", text(str(value)).lower())
    amount = float(size[1]) * {"g": 1000, "t": 1_000_000}.get(size[2], 1) if size else 0
    if not 1 <= amount <= 1e9:
        raise ValueError("expected a size of at least 1 MB, such as 500 or 4 GB")
    return amount


def choice(*options: str) -> Reader[str]:
    def read(value: Any) -> str:
        word = re.sub(r"[\s_]+", "-", "+".join(map(str.strip, text(value).lower().split("+"))))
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
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an http:// or https:// address")
    return text(value)


def base_url(value: Any) -> str:
    return url(value).rstrip("/")


def one_word(value: Any) -> str:
    if not re.fullmatch(r"[!-~]+", text(value)):
        raise ValueError("expected one word, with no spaces")
    return text(value)


def path(value: Any) -> Path:
    typed = text(value)
    if "\0" in typed:
        raise ValueError("expected a path")
    try:
        return Path(typed).expanduser()
    except RuntimeError:
        raise ValueError("there is no such home folder; for your own, begin with ~/") from None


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


def account_or_group(value: Any) -> str:
    found = _GROUP_ID.fullmatch(text(value)) or _ACCOUNT_ID.fullmatch(text(value))
    if not found:
        raise ValueError(
            "expected an id such as U012AB3CD (in a profile: Copy member ID),"
            " or a user group's such as S012AB3CD"
        )
    return found[1].upper()


def account_or_members(value: Any) -> str:
    return "members" if text(value).lower() == "members" else account_or_group(value)


def secret_names(value: Any) -> tuple[str, ...]:
    """An error must not quote the list, as someone may have put a secret's value in it."""
    if "=" in str(value) or Mask()(str(value)) != str(value):
        raise ValueError("expected names only; set each value in a variable of that name")
    return several(agent_secret)(value)


def agent_secret(value: Any) -> str:
    name = _variable_name(text(value).removeprefix("$").strip("{}"))
    if _OWN_KEY.fullmatch(name):
        raise ValueError("the listener's own keys never go to the agent")
    return name


def repositories(value: Any) -> tuple[str, ...]:
    """An error must not quote an address that has a password or a token in it."""
    if re.search(r"https?://[^/\s]*@", str(value)):
        raise ValueError("keep credentials out of the address; use GITHUB_TOKEN or a git helper")
    return several(_repository, separators=r"[,\n]|\s(?=\w+://|[\w.-]+@[\w.-]+:)")(value)


def _repository(value: Any) -> str:
    address, _, own_branch = text(value).partition("#")
    if not re.match(r"(https?|ssh|file)://|/|\w[\w.-]*@\w[\w.-]*:", address):
        raise ValueError("expected a git address or an absolute path")
    return f"{address}#{branch(own_branch)}" if own_branch else address


def branch(value: Any) -> str:
    name = text(value).removeprefix("refs/heads/")
    if _NOT_IN_BRANCH.search(name):
        raise ValueError("expected a branch's name, such as main")
    return name


def script(value: Any) -> str:
    """Shell commands, which TOML may give as a list. Every way of saying no becomes `none`."""
    lines = value if isinstance(value, list) else ["none" if value is False else value]
    typed = "\n".join(map(text, lines))
    if "\0" in typed:
        raise ValueError("expected a command")
    return "none" if typed.lower() in ("none", "off", "no", "false") else typed


def tables(value: Any) -> dict[str, dict[str, Any]]:
    """Named tables: JSON in the environment, native in TOML."""
    found = limits.from_json(value) if isinstance(value, str) else value
    if not isinstance(found, dict) or not all(isinstance(each, dict) for each in found.values()):
        raise ValueError("expected one table of options per name")
    return found


def mcp_servers(value: Any) -> dict[str, dict[str, Any]]:
    """Other programs' files, from which people paste, have the servers under `mcpServers`."""
    found = tables(value)
    try:
        json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
    except TypeError, ValueError:
        raise ValueError("expected only values that JSON has; put a date in quotes") from None
    return tables(found["mcpServers"]) if list(found) == ["mcpServers"] else found


def assignments(value: Any) -> dict[str, str]:
    """Variables: `NAME=value` pairs or JSON in the environment, a table or pairs in TOML."""
    if isinstance(value, str) and text(value).startswith("{"):
        value = limits.from_json(text(value))
    if isinstance(value, list):
        value = {name: typed for pair in value for name, typed in _pairs(text(pair)).items()}
    pairs = value if isinstance(value, dict) else _pairs(text(value))
    return {_variable_name(name): _variable_value(name, each) for name, each in pairs.items()}


def _pairs(typed: str) -> dict[str, str]:
    found, position = {}, 0
    while position < len(typed):
        pair = _ASSIGNMENT.match(typed, position)
        if not pair:
            raise ValueError("expected pairs such as CI=true,TZ=UTC; secrets go in AGENT_SECRETS")
        found[pair["name"]] = pair["double"] or pair["single"] or pair["bare"] or ""
        position = pair.end()
    return found


def _variable_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError("expected a variable's name")
    return name


def _variable_value(name: str, value: Any) -> str:
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ValueError(f"{name}: expected text or a number")
    if re.search(r"\$\{?(PATH|HOME)\b", str(value)):
        raise ValueError(f"{name}: variables are not expanded, so give the whole value")
    return str(value).lower() if isinstance(value, bool) else str(value)
