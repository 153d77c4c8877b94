"""The agent's tools, set to work in the thread's `work` folder."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from openhands.sdk import LocalWorkspace, Tool
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.tool import ToolDefinition, register_tool
from openhands.tools.file_editor import FileEditorTool
from openhands.tools.terminal import TerminalTool

from slack_listener.agent.embedded.worker.history_tool import SlackTool
from slack_listener.agent.embedded.worker.terminal import EarlyTerminal
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.interface import Job

_KIT = "slack_listener_tools"


class _Kit(ToolDefinition[Any, Any]):
    """All the tools under one name, as the SDK will not resume a conversation that lost one."""

    # The SDK's registry is global, and so is this. A worker serves one job.
    folder: ClassVar[ThreadFolder]
    extras: ClassVar[Sequence[Any]]

    @classmethod
    def create(cls, conv_state: ConversationState) -> Sequence[Any]:
        workspace = LocalWorkspace(working_dir=cls.folder.work)
        in_work = conv_state.model_copy(update={"workspace": workspace})
        shell = EarlyTerminal(cls.folder, conv_state.active_branch())
        terminal = TerminalTool.create(in_work, executor=shell)
        return [*terminal, *FileEditorTool.create(in_work), *cls.extras]


def register(folder: ThreadFolder, job: Job, query: Callable[[dict[str, Any]], str]) -> list[Tool]:
    _Kit.folder, _Kit.extras = (
        folder,
        [each for spec in job.tools for each in SlackTool.create(spec.description, query)],
    )
    register_tool(_KIT, _Kit)
    return [Tool(name=_KIT)]
