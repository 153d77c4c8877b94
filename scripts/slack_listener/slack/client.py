"""One call to Slack's Web API, with each failure sorted by what to do about it."""

import ssl
import time
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.settings import DEFINITIONS, Settings

TIMEOUT_SECONDS = 20

_THROTTLED = {"ratelimited", "rate_limited"}
_NOT_APPLIED = {"service_unavailable", "request_timeout", "team_added_to_org"}
_MAYBE_APPLIED = {"internal_error", "fatal_error"}
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_REMEDIES = {
    "not_in_channel": "the bot is not in the channel; type `/invite @bot` there",
    "channel_not_found": "no such channel, or a private one; check the id and `/invite @bot` there",
    "is_archived": "the channel is archived; unarchive it",
}


class Refused(Exception):
    """Slack understood the call and said no. Nothing was applied."""

    def __init__(self, method: str, code: str, needed_scope: str = "") -> None:
        remedy = f"add the scope {needed_scope} and reinstall the app" if needed_scope else ""
        remedy = remedy or _REMEDIES.get(code, "")
        super().__init__(f"{method}: {code}" + (f" ({remedy})" if remedy else ""))
        self.code = code


class Throttled(Unavailable):
    """A rate limit, ours or Slack's."""


class Uncertain(Unavailable):
    """Slack may have applied the call."""


class Client:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self.holds: dict[str, float] = {}  # By method: Slack's Retry-After, as a time.
        self._settings = settings
        self._clock = clock
        # Left alone, urllib reads the certificate store for every call, even one without TLS.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if settings.api_url.lower().startswith("https"):
            tls = ssl.create_default_context()
        # By default slack_sdk sends a POST again after a dropped connection, doubling messages.
        self.web = WebClient(
            base_url=settings.api_url, timeout=TIMEOUT_SECONDS, retry_handlers=[], ssl=tls
        )

    def call(self, method: str, *, token: str = "bot_token", **arguments: Any) -> dict[str, Any]:
        """`token` names the setting that holds it. Arguments that are None are left out."""
        data = self.respond(method, token=token, **arguments).data
        assert isinstance(data, dict)
        return data

    def respond(self, method: str, *, token: str = "bot_token", **arguments: Any) -> SlackResponse:
        limit = f"{method} {arguments['channel']}" if method == "chat.postMessage" else method
        if (wait := self.holds.get(limit, 0) - self._clock.steady()) > 0:
            raise Throttled(f"{method}: rate limited", wait)
        given = {name: value for name, value in arguments.items() if value is not None}
        nested = any(isinstance(value, list | dict) for value in given.values())
        headers = {"Authorization": f"Bearer {getattr(self._settings, token)}"}
        sent_at = time.monotonic()
        try:
            response = self.web.api_call(
                method,
                headers=headers,
                json=given if nested else None,
                params=None if nested else given,
            )
        except SlackApiError as error:
            raise self._sort(method, limit, token, error.response) from error
        except (OSError, HTTPException) as error:
            raise Uncertain(f"{method}: no answer from Slack ({error})") from error
        if date := _header(response, "date"):
            self._clock.observe(parsedate_to_datetime(date).timestamp(), time.monotonic() - sent_at)
        return response

    def _sort(self, method: str, limit: str, token: str, response: SlackResponse) -> Exception:
        code, status = str(response.get("error", "")), response.status_code
        if status == 429 or code in _THROTTLED:
            wait = float(_header(response, "retry-after") or 1)
            self.holds[limit] = self._clock.steady() + wait
            logs.warning("rate_limited", method=method, retry_seconds=wait)
            return Throttled(f"{method}: rate limited", wait)
        if code in _BAD_TOKEN:
            return SetupError(
                f"Slack refused {DEFINITIONS[token].variable} ({code}). "
                "Get a new one from the Slack app's settings."
            )
        if code in _NOT_APPLIED:
            return Unavailable(f"{method}: {code}")
        if code in _MAYBE_APPLIED:
            return Uncertain(f"{method}: {code}")
        if status >= 500 or not code.isidentifier():  # A proxy's page comes back as prose.
            return Uncertain(f"{method}: HTTP {status} without Slack's answer")
        return Refused(method, code, str(response.get("needed", "")))


def scopes_of(response: SlackResponse) -> frozenset[str]:
    """Those of the token that made the call."""
    return frozenset(_header(response, "x-oauth-scopes").replace(",", " ").split())


def _header(response: SlackResponse, name: str) -> str:
    return next((str(value) for key, value in response.headers.items() if key.lower() == name), "")


def next_cursor(data: dict[str, Any]) -> str:
    return str(data.get("response_metadata", {}).get("next_cursor") or "")
