"""Which destinations AGENT_NETWORK allows. Nothing here touches the network."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple, Self

type Address = IPv4Address | IPv6Address

# It is on the sandbox's own loopback, where no test is likely to want it, and below the ports that
# the kernel hands out by itself.
PROXY_PORT = 27128

_WORDS = ("public", "none", "host")
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_PRIVATE_ENDINGS = ("localhost", "localdomain", "local", "internal", "lan", "corp", "home", "arpa")
_FIRST_UNPRIVILEGED_PORT = 1024
# IPv6 addresses whose last 32 bits are the IPv4 address that they lead to.
_TRANSLATED = tuple(map(ip_network, ("::ffff:0:0/96", "64:ff9b::/96")))
# Not every Python counts these as private. The first is a cloud's service for its own machines.
_NOT_PUBLIC = tuple(
    map(
        ip_network, ("168.63.129.16/32", "192.0.0.0/24", "2002::/16", "fec0::/10", "64:ff9b:1::/48")
    )
)


class Destination(NamedTuple):
    host: str  # It is in lower case, with no brackets and no final dot.
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Entry(NamedTuple):
    host: str
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `host`, `*.domain` or `[address]`, each with or without `:port`."""
        host, _, port = text.rpartition(":")
        if not port.isdigit() or not host:
            return cls(text.strip("[]"), None)
        return cls(host.strip("[]"), int(port))

    @property
    def is_wildcard(self) -> bool:
        return self.host.startswith("*.")

    def names(self, destination: Destination) -> bool:
        if self.port not in (None, destination.port):
            return False
        if self.is_wildcard:
            return destination.host.endswith(self.host[1:])
        return destination.host == self.host or {destination.host, self.host} <= {*_LOOPBACK_NAMES}


class Rules(NamedTuple):
    is_open: bool  # The sandbox shares the machine's network, and there is no proxy.
    allows_public: bool
    entries: tuple[Entry, ...]

    @classmethod
    def parse(cls, setting: Iterable[str]) -> Self:
        typed = list(setting)
        entries = tuple(Entry.parse(each) for each in typed if each not in _WORDS)
        return cls("host" in typed, "public" in typed, entries)

    @property
    def forwarded_ports(self) -> list[int]:
        """The listed ports of the machine's loopback. They appear on the sandbox's own."""
        ports = {each.port or 0 for each in self.entries if each.host in _LOOPBACK_NAMES}
        return sorted(port for port in ports - {PROXY_PORT} if port >= _FIRST_UNPRIVILEGED_PORT)

    @property
    def proxies_inside(self) -> dict[str, str]:
        """Loopback means the agent's own servers, unless a listed one needs the proxy."""
        listed = {each.port for each in self.entries if each.host in _LOOPBACK_NAMES}
        direct = "" if listed - {*self.forwarded_ports} else ",".join(_LOOPBACK_NAMES)
        address = f"http://127.0.0.1:{PROXY_PORT}"
        return {"http": address, "https": address, "no": direct}

    def may_look_up(self, destination: Destination) -> bool:
        """A name that cannot be allowed is not looked up, as the look-up itself carries data."""
        return self.allows_public or any(each.names(destination) for each in self.entries)

    def allows(self, destination: Destination, address: Address, is_own: bool = False) -> bool:
        """Whether to connect to this address of the destination. `is_own` says it is ours."""
        address = _unwrapped(address)
        by_address = Destination(str(address), destination.port)
        is_local = address.is_loopback or address.is_link_local or address.is_unspecified
        for entry in self.entries:
            # Anyone may be able to add a name under a domain, and point it at this machine.
            is_too_broad = entry.is_wildcard and (is_local or is_own)
            if (entry.names(destination) or entry.names(by_address)) and not is_too_broad:
                return True
        return self.allows_public and is_public(address) and not is_own

    def allows_unknown(self, destination: Destination) -> bool:
        """Whether to leave a name that cannot be looked up here to the machine's own proxy."""
        domain, _, ending = destination.host.rpartition(".")
        looks_public = bool(domain) and ending[:1].isalpha() and ending not in _PRIVATE_ENDINGS
        is_listed = any(each.names(destination) for each in self.entries)
        return is_listed or (self.allows_public and looks_public)

    def refusal(self, destination: Destination) -> str:
        why = "is not a public address" if self.allows_public else "is not on the list"
        return (
            f"The sandbox refused {destination}, which {why}."
            f" The operator can allow it by adding {destination} to AGENT_NETWORK."
        )


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    is_special = address.is_multicast or address.is_reserved
    return address.is_global and not is_special and not any(address in each for each in _NOT_PUBLIC)


def _unwrapped(address: Address) -> Address:
    if any(address in each for each in _TRANSLATED):
        return ip_address(int(address) & 0xFFFFFFFF)
    return address
