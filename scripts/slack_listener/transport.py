"""HTTP over connections that stay open, light enough for an idle tick. Nothing is sent twice."""

import os
import ssl
import threading
from collections.abc import Callable, Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from slack_listener import deadline
from slack_listener.errors import Unavailable

CONNECTIONS_PER_HOST = 32
LIMIT_BYTES = 64 * 2**20
REDIRECTS = 5

_REDIRECT_STATUSES = (301, 302, 303, 307, 308)


class Unanswered(Unavailable):
    """The request may have arrived, but no whole response came back in time."""


class Response(NamedTuple):
    url: str
    status: int
    headers: dict[str, str]  # The names are in lower case.
    body: bytes  # It is cut one byte past the limit, so that the caller can tell.

    @property
    def is_redirect(self) -> bool:
        return self.status in _REDIRECT_STATUSES and "location" in self.headers


class Transport:
    """Threads may share one. It follows the usual variables for proxies and private CAs."""

    def __init__(self) -> None:
        self._proxies = getproxies()
        self._managers: dict[tuple[str, bool], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def request(
        self,
        method: str,
        url: str,
        seconds: float,
        *,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        limit_bytes: int = LIMIT_BYTES,
    ) -> Response:
        """One attempt. It raises Unanswered, or a plain Unavailable if nothing was sent."""
        try:
            with deadline.after(seconds):
                response = self._manager_for(url).urlopen(
                    method, url, body=body, headers=headers, timeout=seconds,
                    retries=False, redirect=False, preload_content=False,
                )  # fmt: skip
            with response:
                content = response.read(limit_bytes + 1)
                if len(content) <= limit_bytes:
                    response.read(1)  # This raises if the body ended before its stated length.
        except deadline.NotSent as error:
            raise Unavailable(str(error)) from error
        except ValueError:
            # The error's own message would quote the token or the proxy's password.
            raise Unavailable("the address, the proxy or the token is malformed") from None
        except (OSError, HTTPException, urllib3.exceptions.HTTPError) as error:
            raise Unanswered(str(error.__cause__ or error)) from error
        found = {name.lower(): value for name, value in response.headers.items()}
        return Response(url, response.status, found, content)

    def get(
        self,
        url: str,
        seconds: float,
        *,
        headers_for: Callable[[str], Mapping[str, str]] = lambda url: {},
        limit_bytes: int = LIMIT_BYTES,
    ) -> Response:
        """Follow a few redirects. `headers_for` sees each address first, and may raise."""
        for _ in range(REDIRECTS):
            headers = headers_for(url)
            response = self.request("GET", url, seconds, headers=headers, limit_bytes=limit_bytes)
            if not response.is_redirect:
                break
            try:
                url = urljoin(url, response.headers["location"])
            except ValueError:
                break
        return response

    def close(self) -> None:
        with self._lock:
            for manager in self._managers.values():
                manager.clear()

    def _manager_for(self, url: str) -> urllib3.PoolManager:
        parts = urlsplit(url)
        # Like slack_sdk, this takes HTTP_PROXY for every scheme that has no proxy of its own.
        proxy = self._proxies.get(parts.scheme) or self._proxies.get("http", "")
        if proxy and proxy_bypass(parts.netloc):
            proxy = ""
        key = proxy, parts.scheme == "https"
        with self._lock:
            if key not in self._managers:
                self._managers[key] = deadline.enforce_on(_manager(*key))
            return self._managers[key]


def _manager(proxy: str, is_secure: bool) -> urllib3.PoolManager:
    options: dict[str, Any] = {"maxsize": CONNECTIONS_PER_HOST}
    if is_secure:
        options["ssl_context"] = _trusted()
    if not proxy:
        return urllib3.PoolManager(**options)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    if address.auth:
        options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=unquote(address.auth))
    return urllib3.ProxyManager(address._replace(auth=None).url, **options)


def _trusted() -> ssl.SSLContext:
    """The system's authorities or those in SSL_CERT_FILE, and those in REQUESTS_CA_BUNDLE."""
    context = ssl.create_default_context()
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        try:
            context.load_verify_locations(*((None, bundle) if Path(bundle).is_dir() else (bundle,)))
        except OSError as error:
            raise deadline.NotSent(f"cannot read REQUESTS_CA_BUNDLE: {error}") from error
    return context
