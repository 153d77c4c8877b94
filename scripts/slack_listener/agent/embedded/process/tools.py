"""The agent's own tools: the shell and editor in its sandbox, and those that the tick serves."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import mcp.types
from openhands.sdk import Action, ImageContent, LocalConversation, Observation, TextContent
from openhands.sdk.event import Event
from openhands.sdk.mcp.tool import MCPToolDefinition
from openhands.sdk.tool import ToolAnnotations, ToolDefinition, ToolExecutor

from slack_listener.agent.embedded.process import actions
from slack_listener.agent.embedded.process.link import Link, SessionEnded
from slack_listener.agent.events import Cause, Died, Failed
from slack_listener.agent.interface import ToolSpec
from slack_listener.agent.sandbox import editor, shell
from slack_listener.agent.sandbox.box import Sandbox
from slack_listener.agent.sandbox.processes import SandboxFailed

type Tool = ToolDefinition[Any, Any]


class Executor(ToolExecutor[Any, Any]):
    def __init__(self, function: Callable[[Any], Observation]) -> None:
        self._function = function

    def __call__(self, action: Any, conversation: LocalConversation | None = None) -> Observation:
        return self._function(action)


class TerminalTool(ToolDefinition[Any, Any]):
    @classmethod
    def create(cls, executor: Executor) -> Sequence[Self]:
        action = actions.TerminalAction
        return [cls(description=shell.DESCRIPTION, action_type=action, executor=executor)]


class FileEditorTool(ToolDefinition[Any, Any]):
    @classmethod
    def create(cls, executor: Executor) -> Sequence[Self]:
        action = actions.FileEditorAction
        return [cls(description=editor.DESCRIPTION, action_type=action, executor=executor)]


class TickTool(MCPToolDefinition):
    """The SDK's MCP tool is its one kind that takes a JSON schema, and checks calls against it."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.mcp_tool.name  # The SDK would name a subclass's tools after the class.

    def action_from_arguments(self, arguments: dict[str, Any]) -> Any:
        return actions.TickAction(arguments=super().action_from_arguments(arguments).data)

    def __call__(self, action: Any, conversation: LocalConversation | None = None) -> Observation:
        return ToolDefinition.__call__(self, action, conversation)


def in_sandbox(box: Sandbox, link: Link) -> list[Tool]:
    def guarded(function: Callable[[Sandbox, Any], Observation], action: Action) -> Observation:
        link.check()
        try:
            return function(box, action)
        except SandboxFailed as error:
            # A sandbox that had started was killed, so the next session's may well work.
            detail = f"The sandbox failed: {error}"
            ending = Died(detail) if box.has_started else Failed(Cause.SETUP, detail)
            raise SessionEnded(ending) from error
        finally:
            link.check()  # A command that was cut short has no result: its outcome is unknown.

    return [
        *TerminalTool.create(Executor(partial(guarded, _run))),
        *FileEditorTool.create(Executor(partial(guarded, _edit))),
    ]


def in_tick(specs: Iterable[ToolSpec], link: Link) -> list[Tool]:
    return [
        TickTool(
            description=spec.description,
            mcp_tool=mcp.types.Tool(name=spec.name, input_schema=spec.parameters),
            action_type=actions.TickAction,
            annotations=ToolAnnotations(readOnlyHint=spec.is_read_only),
            executor=Executor(partial(_query, link, spec)),
        )
        for spec in specs
    ]


def last_directory(events: Sequence[Event]) -> str:
    """Where the last shell was. An action that waited for approval was meant to run there."""
    for event in reversed(events):
        result = getattr(event, "observation", None)
        if isinstance(result, actions.TerminalObservation) and result.metadata.get("working_dir"):
            return str(result.metadata["working_dir"])
    return ""


def _run(box: Sandbox, action: actions.TerminalAction) -> Observation:
    result = box.run(**actions.arguments_of(action))
    return actions.TerminalObservation.from_text(
        result.text,
        is_error=result.is_error,
        exit_code=result.exit_code,
        metadata={"working_dir": result.directory},
    )


def _edit(box: Sandbox, action: actions.FileEditorAction) -> Observation:
    result = box.edit(**actions.arguments_of(action))
    content: list[TextContent | ImageContent] = [TextContent(text=result.text)]
    if result.image:
        content.append(ImageContent(image_urls=[result.image]))
    return actions.FileEditorObservation(content=content, is_error=result.is_error)


def _query(link: Link, spec: ToolSpec, action: Action) -> Observation:
    text = link.query(spec.name, actions.arguments_of(action))
    if spec.keeps_results:
        return actions.TickObservation.from_text(text)
    return actions.UnkeptObservation(result=text)
