"""JSON over HTTP to an OpenHands service, with every fault sorted by who can mend it."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

import msgspec
import requests
import tenacity
from requests.adapters import HTTPAdapter

from slack_listener import deadline
from slack_listener.errors import SetupError, Unavailable

TIMEOUT_SECONDS = 10  # This outlasts the five that the runner waits for a database lock.
CONNECTIONS = 32

_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


def with_retries[T](attempt: Callable[[], T]) -> T:
    """Repeat a step that is safe to repeat, for as long as a passing fault usually lasts."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable),
        wait=tenacity.wait_random_exponential(multiplier=0.05, max=2),
        stop=tenacity.stop_after_attempt(8) | tenacity.stop_after_delay(2 * TIMEOUT_SECONDS),
        reraise=True,
    )(attempt)


class _DeadlineAdapter(HTTPAdapter):
    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options)
        deadline.enforce_on(self.poolmanager)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return deadline.enforce_on(super().proxy_manager_for(proxy, **options))


class JsonApi:
    """One base address and its credentials. Threads may share it, and connections stay open."""

    def __init__(self, name: str, url: str, headers: Mapping[str, str], remedy: str) -> None:
        self.url = url.rstrip("/")
        self._name = name
        self._remedy = remedy
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, _DeadlineAdapter(pool_maxsize=CONNECTIONS))
        self._session.headers.update(headers)

    def get[T](self, path: str, shape: type[T], **options: Any) -> T:
        return with_retries(lambda: self.call("GET", path, shape, **options))

    def call[T](self, method: str, path: str, shape: type[T], **options: Any) -> T:
        return self.decode(self.send(method, path, **options), shape)

    def send(
        self, method: str, path: str, *, seconds: float = 0, **options: Any
    ) -> requests.Response:
        """One attempt, whose status is the caller's to judge. `seconds` is for a slow call."""
        seconds = seconds or TIMEOUT_SECONDS
        try:
            with deadline.after(seconds):
                return self._session.request(method, self.url + path, timeout=seconds, **options)
        except ValueError:
            # requests' own message would quote the key.
            raise SetupError(
                f"{self._name} has a malformed address or key. {self._remedy}"
            ) from None
        except (requests.RequestException, deadline.NotSent) as error:
            raise Unavailable(f"{self._name} did not answer: {error}") from error

    def check(self, response: requests.Response) -> requests.Response:
        if response.ok:
            return response
        status = response.status_code
        problem = f"{self._name} answered {status}: {response.text[:300]}"
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING_STATUSES:
            raise Unavailable(problem)
        raise SetupError(f"{problem}\n{self._remedy}")

    def decode[T](self, response: requests.Response, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.check(response).content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise SetupError(
                f"{self._name} gave an unexpected answer: {error}. {self._remedy}"
            ) from error

    def close(self) -> None:
        self._session.close()
