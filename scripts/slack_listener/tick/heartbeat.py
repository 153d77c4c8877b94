"""Telling a monitor that ticks still happen."""

from http.client import HTTPException
from urllib.request import urlopen

from slack_listener import logs


def ping(url: str) -> None:
    if url:
        try:
            urlopen(url, timeout=5).close()
        except (OSError, HTTPException) as error:
            logs.warning("heartbeat_failed", error=error)
