"""Telling a monitor that healthy ticks still happen."""

import time
from http.client import HTTPException
from urllib.request import urlopen

from slack_listener import logs
from slack_listener.turn.services import Services

EVERY_SECONDS = 55


def ping(services: Services) -> None:
    """At most once a minute, and only if nothing went wrong since it was last due."""
    if abs(time.time() - services.heartbeat_at) < EVERY_SECONDS:
        return
    was_healthy, services.is_healthy, services.heartbeat_at = services.is_healthy, True, time.time()
    if was_healthy and services.settings.heartbeat_url:
        try:
            urlopen(services.settings.heartbeat_url, timeout=5).close()
        except (OSError, HTTPException) as error:
            logs.warning("heartbeat_failed", error=error)
