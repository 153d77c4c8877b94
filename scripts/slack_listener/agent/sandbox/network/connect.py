"""Opening a connection for the sandbox, directly or through the machine's own proxy."""

import base64
import socket
import ssl
from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from requests.utils import should_bypass_proxies

from slack_listener.agent.sandbox.network.rules import Address, Destination, Rules

CONNECT_SECONDS = 15


class Refused(Exception):
    """AGENT_NETWORK does not allow the destination."""


class Upstream(NamedTuple):
    """The machine's own proxy."""

    url: str

    @property
    def headers(self) -> list[tuple[str, str]]:
        parts = urlsplit(self.url)
        if parts.username is None:
            return []
        account = unquote(f"{parts.username}:{parts.password or ''}")
        return [("Proxy-Authorization", f"Basic {base64.b64encode(account.encode()).decode()}")]

    def connect(self) -> socket.socket:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https"):
            raise OSError(f"this machine's proxy speaks {parts.scheme}, and only HTTP is supported")
        port = parts.port or (443 if parts.scheme == "https" else 80)
        connection = socket.create_connection((parts.hostname, port), CONNECT_SECONDS)
        if parts.scheme == "http":
            return connection
        return ssl.create_default_context().wrap_socket(connection, server_hostname=parts.hostname)


def upstream_for(
    destination: Destination, scheme: str, proxies: Mapping[str, str]
) -> Upstream | None:
    url = proxies.get(scheme) or proxies.get("all")
    exceptions = proxies.get("no", "")
    if not url or exceptions == "*" or should_bypass_proxies(f"//{destination}", exceptions or ","):
        return None
    return Upstream(url if "://" in url else f"http://{url}")


def direct(destination: Destination, rules: Rules) -> socket.socket:
    """The address that was judged is the one connected to, so a name cannot change in between."""
    if not rules.may_look_up(destination):
        raise Refused
    failure: Exception = Refused()
    for address in look_up(destination):
        if _is_allowed(destination, address, rules):
            try:
                return socket.create_connection((str(address), destination.port), CONNECT_SECONDS)
            except OSError as error:
                failure = error
    raise failure


def through(upstream: Upstream, destination: Destination, rules: Rules) -> socket.socket:
    """The upstream proxy picks the address, so every one that is known here must be allowed."""
    if not rules.may_look_up(destination):
        raise Refused
    try:
        is_allowed = all(_is_allowed(destination, each, rules) for each in look_up(destination))
    except socket.gaierror:
        # Behind a proxy, a machine often cannot look up public names at all.
        is_allowed = rules.allows_unknown(destination)
    if not is_allowed:
        raise Refused
    return upstream.connect()


def look_up(destination: Destination) -> list[Address]:
    found = socket.getaddrinfo(destination.host.encode(), destination.port, type=socket.SOCK_STREAM)
    return [ip_address(each[4][0]) for each in found]


def _is_allowed(destination: Destination, address: Address, rules: Rules) -> bool:
    if not rules.allows(destination, address):
        return False
    return rules.allows(destination, address, is_own=True) or not _is_own(address)


def _is_own(address: Address) -> bool:
    """A public address of this machine leads to its services without passing its firewall."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect((str(address), 1))  # This only picks a route, and sends nothing.
            return ip_address(probe.getsockname()[0]) == address
    except OSError:
        return False
