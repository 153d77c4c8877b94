"""One call to Slack's Web API, with each failure sorted by what to do about it."""

import math
import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from slack_sdk.errors import SlackApiError
from slack_sdk.web import SlackResponse

from slack_listener import logs
from slack_listener.clock import Clock
from slack_listener.errors import SetupError, Unavailable
from slack_listener.settings import DEFINITIONS, Settings
from slack_listener.slack.decoding import Json, mapping, mappings, text
from slack_listener.slack.web import PooledWebClient
from slack_listener.transport import Transport, Unanswered

# Slack's limits are by the minute. If it means a longer wait, it will say so again.
LONGEST_HOLD_SECONDS = 900
DEFAULT_HOLD_SECONDS = 1.0

_LAST_DATE = 9 * 10**9  # Slack's timestamps have room for only ten digits of seconds.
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
        self.holds: dict[str, float] = {}  # By method, this is when its Retry-After ends.
        self._settings = settings
        self._clock = clock
        self.transport = Transport()
        self.web = PooledWebClient(settings.api_url, self.transport)
        self._authentication: SlackResponse | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        self.transport.close()

    def authentication(self) -> SlackResponse:
        """What auth.test says of the bot token. Slack is asked only once."""
        with self._lock:
            if self._authentication is None:
                self._authentication = self.respond("auth.test")
            return self._authentication

    def team_ids(self) -> list[str | None]:
        """The `team_id` of each call that it takes to list or search everywhere.

        An organisation's token must name each of its workspaces. Any other token names none.
        """
        if not self.authentication().get("is_enterprise_install"):
            return [None]
        return [text(each.get("id")) for each in self.listing("auth.teams.list", "teams")]

    def listing(self, method: str, field: str, **arguments: Any) -> list[Json]:
        """The entries in `field` on every page."""
        found: list[Json] = []
        cursor = None
        while cursor != "":
            data = self.call(method, limit=999, cursor=cursor, **arguments)
            found += mappings(required(method, data, field, list))
            cursor = next_cursor(data)
        return found

    def call(self, method: str, *, token: str = "bot_token", **arguments: Any) -> dict[str, Any]:
        """`token` names the setting that holds it. Arguments that are None are left out."""
        data = self.respond(method, token=token, **arguments).data
        assert isinstance(data, dict)
        return data

    def respond(self, method: str, *, token: str = "bot_token", **arguments: Any) -> SlackResponse:
        limit = f"{method} {arguments['channel']}" if method == "chat.postMessage" else method
        wait = self.holds.get(limit, 0) - self._clock.steady()
        if wait > 0:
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
            if error.response.status_code == 200 and error.response.get("error"):
                self._observe(error.response, sent_at)
            raise self._sort(method, limit, token, error.response) from error
        except Unanswered as fault:
            raise Uncertain(f"{method}: no answer from Slack ({fault})") from fault
        except Unavailable as fault:
            raise Unavailable(f"{method}: {fault}") from fault
        self._observe(response, sent_at)
        return response

    def _observe(self, response: SlackResponse, sent_at: float) -> None:
        if slack_time := date_of(response):
            self._clock.observe(slack_time, time.monotonic() - sent_at)

    def _hold_seconds(self, response: SlackResponse) -> float:
        """Retry-After holds either seconds or a date."""
        value = _header(response, "retry-after")
        try:
            seconds = float(value)
        except ValueError:
            seconds = _parse_date(value) - (date_of(response) or self._clock.now())
        if math.isnan(seconds) or seconds < 0:
            return DEFAULT_HOLD_SECONDS
        return min(seconds, LONGEST_HOLD_SECONDS)

    def _sort(self, method: str, limit: str, token: str, response: SlackResponse) -> Exception:
        code, status = text(response.get("error")), response.status_code
        if status == 429 or code in _THROTTLED:
            wait = self._hold_seconds(response)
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
        if status >= 500 or not code.isidentifier():  # A proxy's page has no such code.
            return Uncertain(f"{method}: HTTP {status} without Slack's answer")
        return Refused(method, code, text(response.get("needed")))


def scopes_of(response: SlackResponse) -> frozenset[str]:
    """The scopes of the token that made the call."""
    return frozenset(_header(response, "x-oauth-scopes").replace(",", " ").split())


def date_of(response: SlackResponse) -> float:
    """When Slack says that it answered, or 0 if it gave no valid date."""
    date = _parse_date(_header(response, "date"))
    return date if 0 < date < _LAST_DATE else 0


def next_cursor(data: Json) -> str:
    return text(mapping(data.get("response_metadata")).get("next_cursor"))


def required[T](method: str, data: Json, field: str, kind: type[T]) -> T:
    """A field without which a response means nothing. Its absence must not read as "empty"."""
    value = data.get(field)
    if not isinstance(value, kind):
        raise Uncertain(f"{method}: Slack's answer has no `{field}`")
    return value


def _header(response: SlackResponse, name: str) -> str:
    return next((str(value) for key, value in response.headers.items() if key.lower() == name), "")


def _parse_date(value: str) -> float:
    try:
        date = parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except ValueError, OverflowError:
        return 0
