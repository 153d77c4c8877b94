"""Connecting to the channel's MCP servers. A local one runs inside the thread's sandbox."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from openhands.sdk import Action, LocalConversation, Observation
from openhands.sdk.mcp import MCPClient, create_mcp_tools
from openhands.sdk.mcp.config import (
    MCPServer,
    coerce_mcp_config,
    enabled_mcp_servers,
)
from openhands.sdk.mcp.tool import MCPToolDefinition
from openhands.sdk.skills.utils import expand_mcp_servers
from openhands.sdk.tool import ToolExecutor

from slack_listener import background
from slack_listener.agent.embedded.process.link import Link
from slack_listener.agent.embedded.process.mcp_pipes import PipeTransport
from slack_listener.agent.embedded.process.tools import Tool
from slack_listener.agent.embedded.wire import LogLine
from slack_listener.agent.events import McpFailed
from slack_listener.agent.interface import Job
from slack_listener.agent.sandbox.box import Sandbox

START_SECONDS = 90  # `uvx` and `npx` first download the server.
REASON_CHARACTERS = 400


class Connected(NamedTuple):
    tools: list[Tool]
    faults: list[str]  # Sentences for the agent.
    hints: dict[str, dict[str, Any]]  # Each tool's annotations, as its server gave them.


class _Interruptible(ToolExecutor[Any, Any]):
    def __init__(self, executor: Any, link: Link) -> None:
        self._executor = executor
        self._link = link

    def __call__(self, action: Action, conversation: LocalConversation | None = None) -> Any:
        self._link.check()
        call: partial[Observation] = partial(self._executor, action, conversation)
        return self._link.wait(background.start_awaited("MCP call", call))


def described(job: Job) -> dict[str, MCPServer]:
    servers = enabled_mcp_servers(coerce_mcp_config(job.mcp_servers))
    return expand_mcp_servers(servers, job.secrets.get) if servers else {}


def connect(
    servers: Mapping[str, MCPServer], box: Sandbox, link: Link, taken: set[str]
) -> Connected:
    """A server that fails leaves the others working. Both the agent and the log are told."""
    starting = {
        name: background.start_awaited("MCP start", partial(_start, name, server, box, link))
        for name, server in servers.items()
    }
    connected = Connected([], [], {})
    for name, started in starting.items():
        try:
            tools = link.wait(started)
            tools = [each.with_server_prefix(name) for each in tools] if len(servers) > 1 else tools
            clashes = {each.name for each in tools} & {*taken, "finish", "think"}
            if clashes:
                raise ValueError(f"other tools are already named {', '.join(sorted(clashes))}")
        except Exception as error:
            reason = " ".join(str(error).split())[-REASON_CHARACTERS:] or type(error).__name__
            link.report(LogLine("mcp_server_failed", {"server": name, "cause": reason}))
            link.report(McpFailed(name, reason))
            connected.faults.append(f"The MCP server {name} failed to start: {json.dumps(reason)}.")
        else:
            taken = taken | {each.name for each in tools}
            connected.hints.update({each.name: _hints(each) for each in tools})
            connected.tools.extend(x.set_executor(_Interruptible(x.executor, link)) for x in tools)
    return connected


def _hints(tool: MCPToolDefinition) -> dict[str, Any]:
    """The SDK's own copy of them calls every tool destructive that does not say otherwise."""
    given = tool.mcp_tool.annotations
    return given.model_dump(by_alias=True) if given else {}


def _start(name: str, server: MCPServer, box: Sandbox, link: Link) -> list[MCPToolDefinition]:
    if not server.command:
        client = create_mcp_tools({name: server}, START_SECONDS)
        _close_with(link, client)
        return client.tools
    variables = {key: value.get_secret_value() for key, value in (server.env or {}).items()}
    process = box.spawn([server.command, *(server.args or ())], variables, server.cwd or "")
    client = MCPClient(PipeTransport(process))  # type: ignore[no-untyped-call]
    _close_with(link, client)
    try:
        listed = client.call_async_from_sync(_list_tools, client, timeout=START_SECONDS)
    except Exception as error:
        process.wait(1)  # Its last words may still be on their way.
        raise ConnectionError(process.errors().strip() or repr(error)) from error
    return [tool for each in listed for tool in MCPToolDefinition.create(each, client)]


def _close_with(link: Link, client: MCPClient) -> None:
    # Closing may take seconds, and `!stop` must not wait for it.
    link.closed.add_done_callback(lambda _: background.start("MCP close", client.sync_close))


async def _list_tools(client: MCPClient) -> Any:
    await client.connect()
    return await client.list_tools()
