"""One agent-server: the calls that are not about a single conversation's turn."""

import shlex
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path

from msgspec import Struct

from slack_listener.errors import Unavailable
from slack_listener.json_api import JsonApi, with_retries

SHELL_LOOK_SECONDS = 0.1


class Page[T](Struct):
    items: list[T]
    next_page_id: str | None = None


class Output(Struct):
    exit_code: int | None = None
    stdout: str | None = None
    stderr: str | None = None


class _Command(Struct):
    id: str


class _Home(Struct):
    home: str


class _Details(Struct):
    uptime: float


class Server(JsonApi):
    def __init__(self, url: str, key: str) -> None:
        remedy = "Check AGENT_SERVER_URLS and AGENT_SERVER_API_KEY."
        super().__init__(f"The agent-server at {url}", url, {"X-Session-API-Key": key}, remedy)

    def running_count(self) -> int:
        return self.call("GET", "/api/conversations/count", int, params={"status": "running"})

    def home(self) -> Path:
        return Path(self.get("/api/file/home", _Home).home)

    def started_at(self) -> datetime:
        """This is by the server's clock, and a little early, as it gives only whole seconds."""
        response = self.send("GET", "/server_info")
        uptime = timedelta(seconds=self.decode(response, _Details).uptime + 1)
        return parsedate_to_datetime(response.headers["Date"]) - uptime

    def upload(self, path: Path, content: bytes) -> None:
        options = {"params": {"path": str(path)}, "files": {"file": ("file", content)}}
        with_retries(lambda: self.call("POST", "/api/file/upload", object, **options))

    def shell(self, script: str, **variables: object) -> Output:
        """Run a script that takes moments."""
        body = {"command": assignments(variables) + script}
        return self.call("POST", "/api/bash/execute_bash_command", Output, json=body)

    def start_shell(self, script: str, limit_seconds: int, **variables: object) -> str:
        body = {"command": assignments(variables) + script, "timeout": limit_seconds}
        return self.call("POST", "/api/bash/start_bash_command", _Command, json=body).id

    def wait_for_shell(self, command_id: str, limit_seconds: int) -> Output:
        query = {"command_id__eq": command_id, "kind__eq": "BashOutput"}
        started = time.monotonic()
        while (waited_seconds := time.monotonic() - started) < limit_seconds:
            page = self.get("/api/bash/bash_events/search", Page[Output], params=query)
            ended = [each for each in page.items if each.exit_code is not None]
            if ended:
                return ended[0]
            time.sleep(max(SHELL_LOOK_SECONDS, min(waited_seconds / 10, 2)))
        raise Unavailable(f"a script on {self.url} did not end")


def assignments(variables: Mapping[str, object]) -> str:
    """This is the only way that a value gets into a script, so that text stays text."""
    return "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in variables.items())
