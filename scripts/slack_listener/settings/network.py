"""The reader of AGENT_NETWORK."""

import re
from ipaddress import IPv4Address, IPv6Address
from typing import Any

from slack_listener.settings.values import several, text

# These are guesses at the setting's own words. Taken for hosts, they would silently block all.
_NOT_HOSTS = ("*", "all", "any", "open", "on", "off", "true", "false", "yes", "no", "private")


def read(value: Any) -> tuple[str, ...]:
    """Hosts, `*.domain`s and `host:port`s, with the word `public`; or `none`, or `host`."""
    entries = several(_entry)(value) or ("none",)
    for word in ("none", "host"):
        if word in entries and len(entries) > 1:
            raise ValueError(f"{word} cannot be combined with other entries")
    return entries


def _entry(value: Any) -> str:
    typed = text(value).lower()
    if typed in _NOT_HOSTS:
        raise ValueError("expected a host, or one of public, none and host")
    typed = re.sub(r"^[a-z][a-z0-9+]*://", "", typed).removesuffix("/")
    if "/" in typed or "@" in typed:
        raise ValueError("a host is allowed whole, so give no path, account or range of addresses")
    is_bare_ipv6 = typed.count(":") > 1 and "[" not in typed
    parts = re.fullmatch(r"(.*?)(?::(\d+))?", f"[{typed}]" if is_bare_ipv6 else typed)
    if not parts or not 0 < int(parts[2] or 1) < 65_536:
        raise ValueError("expected a port from 1 to 65535")
    return _host(parts[1]) + (f":{int(parts[2])}" if parts[2] else "")


def _host(typed: str) -> str:
    """As the sandbox's proxy will see it in a request."""
    wildcard = "*." if typed.startswith(("*.", ".")) else ""
    name = typed.removeprefix("*" if wildcard else "").strip(".")
    try:
        if typed.startswith("[") and typed.endswith("]"):
            return f"[{IPv6Address(typed[1:-1])}]"
        if re.fullmatch(r"[\d.]+", name):
            return str(IPv4Address(typed))
        name = name.encode("idna").decode()
    except ValueError:
        name = ""
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,252}", name):
        raise ValueError("expected a host, *.domain or host:port")
    return wildcard + name
