"""Each agent-server. A turn passes over one that is down, and so would hide it."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from slack_listener.agent.server.api import Server
from slack_listener.cli.checks.running import Task
from slack_listener.errors import Unavailable
from slack_listener.findings import Finding, fail, ok
from slack_listener.settings import Settings

CHECK = "agent-server"


def tasks(settings: Settings) -> list[Task]:
    return [Task(CHECK, partial(_check, url, settings.server_key)) for url in settings.server_urls]


def _check(url: str, key: str) -> Iterator[Finding]:
    try:
        with closing(Server(url, key)) as server:
            running = server.running_count()
    except Unavailable as fault:
        yield fail(CHECK, f"{fault}. Start it, or take it out of AGENT_SERVER_URLS.")
    else:
        yield ok(CHECK, f"{url} takes the key, and has {running} running")
