"""The few calls to GitHub's API. The token goes to that API's own host and to no other."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct

from slack_listener.errors import SetupError, Unavailable
from slack_listener.json_api import with_retries
from slack_listener.transport import Response, Transport

CALL_SECONDS = 20
REMEDY = "GITHUB_TOKEN must be allowed to write the repository's contents and pull requests."


class Project(Struct):
    full_name: str  # It differs from the name that was asked for if the repository has moved.


class Head(Struct):
    ref: str
    sha: str


class PullRequest(Struct):
    number: int
    html_url: str
    state: str
    head: Head
    body: str | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class _Invalid(SetupError):
    """GitHub understood the call, and would not do it."""


class GitHub:
    """Passing faults are retried, and then raise Unavailable. A refusal raises SetupError."""

    def __init__(self, api_url: str, token: str, before_call: Callable[[], None]) -> None:
        """`before_call` may raise, to end the work."""
        self._api_url = api_url
        self._token = token
        self._before_call = before_call
        self._transport = Transport()

    def project(self, name: str) -> Project:
        return with_retries(lambda: self._call("GET", name, Project))

    def latest_pull(self, name: str, branch: str) -> PullRequest | None:
        """The branch's open pull request, or else the last that it had."""
        query = urlencode({"state": "all", "head": f"{name.partition('/')[0]}:{branch}"})
        listed = with_retries(lambda: self._call("GET", f"{name}/pulls?{query}", list[PullRequest]))
        own = (each for each in listed if each.head.ref == branch)
        return max(own, key=lambda each: (each.is_open, each.number), default=None)

    def open_pull(self, name: str, branch: str, base: str, title: str, body: str) -> PullRequest:
        """Each try looks first, as the one before may have worked though its response was lost."""
        fields = {"head": branch, "base": base, "title": title, "body": body}

        def attempt() -> PullRequest:
            found = self.latest_pull(name, branch)
            return found if found and found.is_open else self._create(name, fields, draft=True)

        return with_retries(attempt)

    def update_pull(self, name: str, number: int, title: str, body: str) -> None:
        fields = {"title": title, "body": body}
        with_retries(lambda: self._call("PATCH", f"{name}/pulls/{number}", PullRequest, fields))

    def close(self) -> None:
        self._transport.close()

    def _create(self, name: str, fields: Mapping[str, str], *, draft: bool) -> PullRequest:
        try:
            return self._call("POST", f"{name}/pulls", PullRequest, {**fields, "draft": draft})
        except _Invalid as refusal:
            if draft and "draft pull requests are not supported" in str(refusal).lower():
                return self._create(name, fields, draft=False)
            # GitHub allows a branch one open pull request, and a slow earlier try got there first.
            if "already exists" in str(refusal):
                raise Unavailable(str(refusal)) from refusal
            raise

    def _call[T](
        self, method: str, path: str, shape: type[T], fields: Mapping[str, Any] | None = None
    ) -> T:
        self._before_call()
        url = f"{self._api_url}/repos/{path}"
        if fields is None:
            response = self._transport.get(url, CALL_SECONDS, headers_for=self._headers_for)
        else:
            response = self._transport.request(
                method, url, CALL_SECONDS,
                headers=self._headers_for(url), body=msgspec.json.encode(fields),
            )  # fmt: skip
        _check(response)
        try:
            return msgspec.json.decode(response.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise SetupError(
                f"GitHub gave an unexpected answer ({error}). Check GITHUB_API_URL."
            ) from error

    def _headers_for(self, url: str) -> dict[str, str]:
        if urlsplit(url)[:2] != urlsplit(self._api_url)[:2]:
            raise SetupError("GitHub's API redirects to another host. Check GITHUB_API_URL.")
        return {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "slack-listener",
        }


def _check(response: Response) -> None:
    status = response.status
    if status < HTTPStatus.MULTIPLE_CHOICES:
        return
    problem = f"GitHub answered {status}: {response.body[:500].decode(errors='replace')}"
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        raise Unavailable(problem)
    if status == HTTPStatus.UNPROCESSABLE_ENTITY:
        raise _Invalid(problem)
    # GitHub may ban a client that calls on while it is limited, so this is not retried.
    is_limited = status == HTTPStatus.TOO_MANY_REQUESTS or "rate limit" in problem
    raise SetupError(f"{problem} {'Try again in some minutes.' if is_limited else REMEDY}")
