"""A user's daily limit on sandboxes in OpenHands Cloud, where every run starts one."""

from contextlib import closing
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from slack_listener.errors import SetupError, Unavailable
from slack_listener.json_api import JsonApi

USUAL_DAILY_SANDBOXES = 20  # This is Cloud's default for a user, by its source.


class Quota(NamedTuple):
    daily: int | None  # It is None if there is no limit.
    is_assumed: bool = False


class _Status(msgspec.Struct):
    daily_limit: int | None


def read_quota(url: str, api_key: str) -> Quota | None:
    """None if that host has no quotas, and so is not OpenHands Cloud."""
    headers = {"Authorization": f"Bearer {api_key}"}
    with closing(JsonApi("OpenHands Cloud", url, headers, remedy="")) as service:
        try:
            response = service.send("GET", "/api/quota/status")
            if response.status_code == HTTPStatus.NOT_FOUND:
                return None
            return Quota(service.decode(response, _Status).daily_limit)
        except SetupError, Unavailable:
            return Quota(USUAL_DAILY_SANDBOXES, is_assumed=True)
