"""The SDK's terminal, started early and guarded against its races."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from openhands.sdk import LocalConversation
from openhands.sdk.event import Event
from openhands.sdk.tool import ToolExecutor
from openhands.tools.terminal import TerminalAction, TerminalObservation
from openhands.tools.terminal.constants import CMD_OUTPUT_PS1_END
from openhands.tools.terminal.impl import TerminalExecutor

from slack_listener.agent.folders import ThreadFolder

PROMPT_SECONDS = 2
SHELL_START_SECONDS = 30


class EarlyTerminal(ToolExecutor[TerminalAction, TerminalObservation]):
    """A shell takes the SDK a second to start, so that happens while the model is thinking."""

    def __init__(self, folder: ThreadFolder, events: Sequence[Event]) -> None:
        directory = _last_directory(events) or str(folder.work)
        self._executor = ThreadPoolExecutor(1).submit(_open_terminal, folder, directory)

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


def _last_directory(events: Sequence[Event]) -> str:
    """Where the last shell was. An action that waited for approval was meant to run there."""
    for event in reversed(events):
        result = getattr(event, "observation", None)
        if isinstance(result, TerminalObservation) and (directory := result.metadata.working_dir):
            return directory if os.access(directory, os.X_OK) else ""
    return ""


def _open_terminal(folder: ThreadFolder, directory: str) -> TerminalExecutor:
    # Else escape codes frame every output, and a tab in a command completes a file name.
    inputrc = folder.tmp / ".inputrc"
    inputrc.write_text("set enable-bracketed-paste off\nset disable-completion on\n")
    executor = TerminalExecutor(
        working_dir=directory,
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
