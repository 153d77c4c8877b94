"""Connecting to the channel's MCP servers. A local one runs inside the thread's sandbox."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from openhands.sdk import Action, LocalConversation, Observation, TextContent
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
from slack_listener.agent import mcp_failures
from slack_listener.agent.embedded.process.link import Link
from slack_listener.agent.embedded.process.mcp_pipes import PipeTransport
from slack_listener.agent.embedded.process.tools import Tool
from slack_listener.agent.events import McpFailed
from slack_listener.agent.interface import Job
from slack_listener.agent.mcp_failures import START_SECONDS
from slack_listener.agent.sandbox.box import Sandbox
from slack_listener.agent.sandbox.processes import Process


class Connected(NamedTuple):
    tools: list[Tool]
    faults: list[str]  # These are sentences for the agent.
    hints: dict[str, dict[str, Any]]  # Each tool's annotations, as its server gave them.


class _Server:
    def __init__(self, name: str, link: Link) -> None:
        self.name = name
        self._link = link
        self._process: Process | None = None
        self._has_failed = False

    def start(self, server: MCPServer, box: Sandbox) -> list[MCPToolDefinition]:
        if not server.command:
            client = create_mcp_tools({self.name: server}, START_SECONDS)
            _close_with(self._link, client)
            return client.tools
        variables = {key: value.get_secret_value() for key, value in (server.env or {}).items()}
        program = [server.command, *(server.args or ())]
        self._process = box.spawn(program, variables, server.cwd or "")
        client = MCPClient(PipeTransport(self._process))  # type: ignore[no-untyped-call]
        _close_with(self._link, client)
        try:
            listed = client.call_async_from_sync(_list_tools, client, timeout=START_SECONDS)
        except Exception as error:
            raise ConnectionError(self._error_output() or repr(error)) from error
        return [tool for each in listed for tool in MCPToolDefinition.create(each, client)]

    def call(self, work: Callable[[], Observation]) -> Observation:
        """The end of the session ends the wait."""
        self._link.check()
        result = self._link.wait(background.start_awaited("MCP call", work))
        if not (result.is_error and mcp_failures.is_outage(result.text)):
            return result
        told = self.report_failure(self._error_output() or result.text, had_started=True)
        return result.model_copy(update={"content": [*result.content, TextContent(text=told)]})

    def report_failure(self, output: str, *, had_started: bool) -> str:
        """Tell the tick, once. It returns what the agent is to be told."""
        failure = McpFailed(self.name, mcp_failures.reason_from(output), had_started)
        if not self._has_failed:
            self._has_failed = True
            self._link.report(failure)
        return mcp_failures.for_agent(failure)

    def _error_output(self) -> str:
        if self._process is None:
            return ""
        self._process.wait(1)  # Its last lines may still be on their way.
        return self._process.errors()


class _Executor(ToolExecutor[Any, Any]):
    def __init__(self, server: _Server, executor: Any) -> None:
        self._server = server
        self._executor = executor

    def __call__(self, action: Action, conversation: LocalConversation | None = None) -> Any:
        result = self._server.call(partial(self._executor, action, conversation))
        assert conversation
        return conversation.state.secret_registry.mask_secrets_in_model(result)


def described(job: Job) -> dict[str, MCPServer]:
    servers = enabled_mcp_servers(coerce_mcp_config(job.mcp_servers))
    return expand_mcp_servers(servers, job.secrets.get) if servers else {}


def connect(
    servers: Mapping[str, MCPServer], box: Sandbox, link: Link, taken: set[str]
) -> Connected:
    """A server that fails leaves the others working."""
    starting = {}
    for name, description in servers.items():
        server = _Server(name, link)
        starting[server] = background.start_awaited(
            "MCP start", partial(server.start, description, box)
        )
    connected = Connected([], [], {})
    for server, started in starting.items():
        try:
            tools = link.wait(started)
            if len(servers) > 1:
                tools = [each.with_server_prefix(server.name) for each in tools]
            clashes = {each.name for each in tools} & {*taken, "finish", "think"}
            if clashes:
                raise ValueError(f"other tools are already named {', '.join(sorted(clashes))}")
        except Exception as error:
            output = str(error) or type(error).__name__
            connected.faults.append(server.report_failure(output, had_started=False))
        else:
            taken = taken | {each.name for each in tools}
            connected.hints.update({each.name: _hints(each) for each in tools})
            connected.tools.extend(
                each.set_executor(_Executor(server, each.executor)) for each in tools
            )
    return connected


def _hints(tool: MCPToolDefinition) -> dict[str, Any]:
    """The SDK's own copy of them calls every tool destructive that does not say otherwise."""
    given = tool.mcp_tool.annotations
    return given.model_dump(by_alias=True) if given else {}


def _close_with(link: Link, client: MCPClient) -> None:
    # Closing may take seconds, and `!stop` must not wait for it.
    link.closed.add_done_callback(lambda _: background.start("MCP close", client.sync_close))


async def _list_tools(client: MCPClient) -> Any:
    await client.connect()
    return await client.list_tools()
