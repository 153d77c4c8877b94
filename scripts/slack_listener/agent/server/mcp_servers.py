"""Trying a channel's MCP servers on an agent-server, before a conversation is given them.

If one fails in a conversation, the agent-server drops them all and tells only its own log.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from slack_listener import background
from slack_listener.agent import mcp_failures
from slack_listener.agent.events import McpFailed
from slack_listener.agent.folders import safe_name
from slack_listener.agent.interface import Job
from slack_listener.agent.mcp_failures import START_SECONDS
from slack_listener.agent.server.api import Server
from slack_listener.redaction import Mask

# The agent-server does not pass on a program's error output, so the trial keeps it in a file.
_KEEP_ERRORS = 'exec 2>"$0"; exec "$@"'
_TAKE_ERRORS = 'tail -c 4000 "$file"; rm -f "$file"'


class _Trial(Struct):
    ok: bool = False
    error: str = ""


def without_failing(
    server: Server, job: Job, scratch: Path, report: Callable[[McpFailed], None]
) -> Job:
    """The agent is told of each that is left out. `scratch` is a folder on the agent-server."""
    working, told = dict(job.mcp_servers), [job.instructions]
    enabled = [(name, each) for name, each in working.items() if each.get("enabled", True)]
    tried = background.map_all("MCP trial", partial(_try, server, scratch), enabled)
    for failure in filter(None, tried):
        report(failure)
        del working[failure.server]
        told.append(Mask(job.secrets.values())(mcp_failures.for_agent(failure)))
    return replace(job, mcp_servers=working, instructions="\n\n".join(told))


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
