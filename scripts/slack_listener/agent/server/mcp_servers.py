"""Trying a channel's MCP servers on an agent-server, before a conversation is given them.

If one fails in a conversation, the agent-server drops them all and tells only its own log.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from slack_listener import background
from slack_listener.agent import mcp_failures
from slack_listener.agent.events import McpFailed
from slack_listener.agent.folders import safe_name
from slack_listener.agent.server.api import Server

START_SECONDS = 90  # `uvx` and `npx` first download the server.

# The agent-server does not pass on a program's error output, so the trial keeps it in a file.
_KEEP_ERRORS = 'exec 2>"$0"; exec "$@"'
_TAKE_ERRORS = 'tail -c 4000 "$file"; rm -f "$file"'


class _Trial(Struct):
    ok: bool = False
    error: str = ""


def failures(server: Server, servers: Mapping[str, Any], scratch: Path) -> list[McpFailed]:
    """`scratch` is a folder on the agent-server."""
    enabled = [(name, each) for name, each in servers.items() if each.get("enabled", True)]
    tried = background.map_all("MCP trial", partial(_try, server, scratch), enabled)
    return [each for each in tried if each]


def _try(server: Server, scratch: Path, named: tuple[str, Any]) -> McpFailed | None:
    name, described = named
    errors = scratch / f"mcp-{safe_name(name)}.log"
    if "command" in described:
        program = [described["command"], *described.get("args", ())]
        described = {
            **described,
            "command": "sh",
            "args": ["-c", _KEEP_ERRORS, str(errors), *program],
        }
    body = {"name": name, "server": described, "timeout": START_SECONDS}
    trial = server.call("POST", "/api/mcp/test", _Trial, json=body, seconds=START_SECONDS + 15)
    printed = (server.shell(_TAKE_ERRORS, file=errors).stdout or "").strip()
    return None if trial.ok else McpFailed(name, mcp_failures.reason_from(printed or trial.error))
