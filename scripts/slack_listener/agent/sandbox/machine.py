"""What programs need from this machine's own set-up: its files, proxy and package sources."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment

from slack_listener.agent.sandbox.processes import PYTHON

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# These are named one by one, as the rest of /etc holds crontabs, environment files and keys.
_ETC = (
    "alternatives ca-certificates* crypto-policies debian_version fonts gai.conf gitconfig group "
    "host.conf hosts java* ld.so.* locale.* localtime magic maven mime.types nsswitch.conf "
    "os-release passwd perl php pki/ca-trust pki/tls/certs pki/tls/cert.pem protocols python3* "
    "R resolv.conf services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone"
)
PACKAGE_CONFIGS = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml"),
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"),
)
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT", "AWS_CA_BUNDLE"),
)
# One of the options of pip, uv or npm that name a source, with any continuation lines.
_SOURCE_OPTION = re.compile(
    r"^(?:(?:extra[-_])?index[-_]url|url|find[-_]links|constraint|cert|cafile|(?:@\S+:)?registry)"
    r"[ \t]*[=:](.*(?:\n[ \t]+\S.*)*)",
    re.MULTILINE,
)


class PackageSources(NamedTuple):
    paths: list[Path]  # These are the configuration files, and the local paths that they name.
    hosts: list[str]  # They name these indexes, here as `host:port`.


def system_paths() -> list[Path]:
    etc = [path for pattern in _ETC.split() for path in Path("/etc").glob(pattern)]
    python = (sys.prefix, sys.base_prefix, PYTHON)
    return [*map(Path, (*_SYSTEM, *python)), *filter(_is_public, etc)]


def package_sources() -> PackageSources:
    found = PackageSources([], [])
    for config in filter(_is_public, map(Path, PACKAGE_CONFIGS)):
        found.paths.append(config)
        for value in _SOURCE_OPTION.findall(config.read_text(errors="replace")):
            _add_sources(re.findall(r"""[^\s"',]+""", value), found)
    return found


def certificate_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in _CERTIFICATE_VARIABLES if os.environ.get(name)}


def proxies() -> dict[str, str]:
    found = getproxies_environment()
    return {scheme: found[scheme] for scheme in ("http", "https", "all", "no") if scheme in found}


def _add_sources(words: Iterable[str], found: PackageSources) -> None:
    for word in words:
        with suppress(ValueError):  # The package manager will complain of a malformed address.
            address = urlsplit(word.lstrip("["))
            if address.scheme in ("http", "https") and address.hostname:
                host = f"[{address.hostname}]" if ":" in address.hostname else address.hostname
                default_port = 443 if address.scheme == "https" else 80
                found.hosts.append(f"{host}:{address.port or default_port}")
            elif address.scheme in ("", "file") and _is_public(Path(unquote(address.path))):
                found.paths.append(Path(unquote(address.path)))


def _is_public(path: Path) -> bool:
    """Whether every user may read it. When the listener is root, the agent could read the rest."""
    try:
        return path.is_absolute() and bool(path.stat().st_mode & stat.S_IROTH)
    except OSError:
        return False
