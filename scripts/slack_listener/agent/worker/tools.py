"""The agent's tools, set to work in the thread's `work` folder."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from openhands.sdk import LocalConversation, LocalWorkspace, Tool
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.tool import ToolDefinition, ToolExecutor, register_tool
from openhands.tools.file_editor import FileEditorTool
from openhands.tools.terminal import TerminalAction, TerminalObservation, TerminalTool
from openhands.tools.terminal.constants import CMD_OUTPUT_PS1_END
from openhands.tools.terminal.impl import TerminalExecutor

from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.worker import history_tool

PROMPT_SECONDS = 2
SHELL_START_SECONDS = 30
_KIT = "slack_listener_tools"


class _Kit(ToolDefinition[Any, Any]):
    """All the tools under one name, as the SDK will not resume a conversation that lost one."""

    @classmethod
    def create(cls, conv_state: ConversationState) -> Sequence[Any]:
        return _make[0](conv_state)


_make: list[Callable[[ConversationState], Sequence[Any]]] = []


class _EarlyTerminal(ToolExecutor[TerminalAction, TerminalObservation]):
    """A shell takes the SDK a second to start, so that happens while the model is thinking."""

    def __init__(self, folder: ThreadFolder) -> None:
        # Else escape codes frame every output, and a tab in a command completes a file name.
        inputrc = folder.tmp / ".inputrc"
        inputrc.write_text("set enable-bracketed-paste off\nset disable-completion on\n")
        self._executor = ThreadPoolExecutor(1).submit(_open_terminal, folder)

    def __call__(
        self, action: TerminalAction, conversation: LocalConversation | None = None
    ) -> TerminalObservation:
        executor = self._executor.result()
        # After each command the SDK asks for a fresh prompt, without waiting for it. If that comes
        # once the next command is sent, it is taken for that command's end, and output is lost.
        session, give_up_at = executor.session, time.monotonic() + PROMPT_SECONDS
        while not session.is_running() and time.monotonic() < give_up_at:
            if CMD_OUTPUT_PS1_END.strip() in session.terminal.read_screen():  # It sleeps a little.
                break
        return executor(action, conversation)


def _open_terminal(folder: ThreadFolder) -> TerminalExecutor:
    executor = TerminalExecutor(
        working_dir=str(folder.work),
        terminal_type="subprocess",  # A tmux server would be shared, and outlive the worker.
        env={"HOME": str(folder.home), "INPUTRC": str(inputrc)},
        full_output_save_dir=str(folder.tmp),
    )
    # The SDK gives a shell one second to start. A slower one's first prompts would be taken for
    # the end of a command that has not yet run.
    terminal, give_up_at = executor.session.terminal, time.monotonic() + SHELL_START_SECONDS
    terminal.send_keys("echo shell-is-'ready'")
    while time.monotonic() < give_up_at:
        if CMD_OUTPUT_PS1_END.strip() in terminal.read_screen().partition("shell-is-ready")[2]:
            break
    terminal.clear_screen()
    return executor


def register(folder: ThreadFolder, query: Callable[[dict[str, Any]], str] | None) -> list[Tool]:
    terminal = _EarlyTerminal(folder)

    def make(state: ConversationState) -> Sequence[Any]:
        in_work = state.model_copy(update={"workspace": LocalWorkspace(working_dir=folder.work)})
        return [
            *TerminalTool.create(in_work, executor=terminal),
            *FileEditorTool.create(in_work),
            *(history_tool.SlackTool.create(query) if query else ()),
        ]

    _make[:] = [make]
    register_tool(_KIT, _Kit)
    return [Tool(name=_KIT)]
