"""The `terminal` tool: one command at a time, in a shell that lasts for the session."""

import re
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress

from msgspec import Struct

from slack_listener.agent.sandbox import exports, files, output, terminal
from slack_listener.agent.sandbox.instance import Instance
from slack_listener.agent.sandbox.terminal import Ending, Terminal

SILENCE_SECONDS = 30
SILENCE_AFTER_INPUT_SECONDS = 3  # A program that was given input is likely to wait for more.
LONGEST_WAIT_SECONDS = 300  # Otherwise a server that keeps logging would use up the whole turn.
COMMAND_CHARACTERS = 1_000_000

DESCRIPTION = f"""\
Run a command in bash. The directory and variables carry over until you answer.

* You wait for `timeout` seconds, or else until {SILENCE_SECONDS} silent seconds, at most \
{LONGEST_WAIT_SECONDS}. It is then left running, and you get its output so far. Give slow \
commands a `timeout`.
* While one is running, call with `is_input=true` and: an empty `command`, to wait for more; a \
line of text, to type it; or a key (`C-c` or another `C-<letter>`, `ENTER`, `TAB`, `ESC`, `BS`, \
`UP`, `DOWN`, `LEFT`, `RIGHT`, `HOME`, `END`, `PGUP`, `PGDN`).
* Start a server with `&`. Processes and unexported variables end when you answer or wait for \
approval. Files stay.
* Long output loses its middle, and is saved to a file that the result names.
* `reset=true` ends the shell's processes, and starts a new one."""

_KEYS = {
    "ENTER": b"\n",
    "TAB": b"\t",
    "ESC": b"\x1b",
    "BS": b"\x7f",
    "UP": b"\x1b[A",
    "DOWN": b"\x1b[B",
    "RIGHT": b"\x1b[C",
    "LEFT": b"\x1b[D",
    "HOME": b"\x1b[H",
    "END": b"\x1b[F",
    "PGUP": b"\x1b[5~",
    "PGDN": b"\x1b[6~",
}
_CHOICES = (
    "With is_input=true, send an empty command to wait for more, text to type it, or C-c to"
    " interrupt it. reset=true ends it for certain."
)
_NEW_SHELL = "The next command gets a new shell, without this one's variables."


class CommandResult(Struct, frozen=True):
    output: str = ""
    notes: tuple[str, ...] = ()
    exit_code: int | None = None  # It is None if the command still runs, or was not run.
    directory: str = ""
    is_error: bool = False  # The call was refused.

    @property
    def text(self) -> str:
        """All that the model should read."""
        notes = [*self.notes, f"Current working directory: {self.directory}"]
        if self.exit_code is not None:
            notes.append(f"Command finished with exit code {self.exit_code}")
        return "\n".join(filter(None, (self.output, *(f"[{note}]" for note in notes))))


class Shell:
    """Its methods are for one caller at a time."""

    def __init__(self, instance: Instance, directory: str, resumes: bool = False) -> None:
        self.directory = directory or instance.work
        self._instance = instance
        self._terminal: Terminal | None = None
        self._is_unreported = False  # A command was last seen running.
        self._can_write = True
        self._resumes = resumes

    def run(
        self, command: str, *, is_input: bool, timeout: float | None, reset: bool
    ) -> CommandResult:
        problem = _problem(command, is_input, reset)
        if problem:
            return self._refusal(problem)
        if reset:
            self.close()
            self.directory, self._resumes = self._instance.work, False
            if not command.strip():
                return CommandResult("", ("The terminal was reset.",), 0, self.directory)
        if is_input or not command.strip():
            return self._follow_up(command, timeout)
        if self._terminal and self._terminal.is_busy:
            return self._refusal(f"Not run, as the last command is still running. {_CHOICES}")
        earlier = self._earlier_output()
        running = self._ready_terminal()
        running.start(command)
        return self._outcome(running, timeout, SILENCE_SECONDS, earlier)

    def keep_variables(self, given: Mapping[str, str]) -> None:
        """`given` are those that every program starts with."""
        if self._terminal:
            exports.keep(self._instance, self._terminal, given)

    def close(self) -> None:
        if self._terminal:
            self._instance.end_commands()
            self._terminal.close()
        self._terminal, self._is_unreported = None, False

    def _follow_up(self, typed: str, timeout: float | None) -> CommandResult:
        running = self._terminal
        if running is None or not self._is_unreported:
            return self._refusal("No command is running.")
        if typed and running.is_busy and not running.type(_keystrokes(typed)):
            return self._refusal("The command is not reading its input.")
        silence = SILENCE_AFTER_INPUT_SECONDS if typed else SILENCE_SECONDS
        return self._outcome(running, timeout, silence)

    def _earlier_output(self) -> str:
        """What was written since the last result, with the end of a command that was left."""
        if self._terminal is None:
            return ""
        ending = self._terminal.wait(0)
        earlier = self._terminal.take_output()
        if ending and self._is_unreported:
            self.directory = ending.directory or self.directory
            ended = f"[The earlier command finished with exit code {ending.exit_code}]\n"
            return f"{earlier.rstrip()}\n{ended}".lstrip("\n")
        return earlier

    def _ready_terminal(self) -> Terminal:
        instance = self._instance
        # A shell that started on a full disk can never write, so it is replaced once there is room.
        has_room_again = not self._can_write and instance.has_room()
        if self._terminal and (self._terminal.has_exited or has_room_again):
            instance.notes.add("This command ran in a new shell, without the last one's variables.")
            self.close()
        if self._terminal is None:
            self._can_write = instance.has_room()
            self._terminal = Terminal(
                instance.open_terminal(),
                lambda device: instance.spawn(
                    terminal.ARGV, terminal.VARIABLES, self.directory, device
                ),
            )
            if self._resumes:
                self._resumes = False
                exports.restore(instance, self._terminal)
        return self._terminal

    def _outcome(
        self, running: Terminal, timeout: float | None, silence: float, earlier: str = ""
    ) -> CommandResult:
        started_at = time.monotonic()
        if timeout is None:
            running.wait(LONGEST_WAIT_SECONDS, silence)
        else:
            running.wait(timeout)
        self._instance.check_caps()
        ending = running.wait(0)
        shown = self._shown(earlier + running.take_output())
        self._is_unreported = ending is None
        notes = self._instance.notes.take()
        if not self._can_write:
            notes.append("No file can be written until you free some space by deleting files.")
        if ending is None:
            waited = time.monotonic() - started_at
            notes.append(f"Still running after a wait of {waited:.0f} seconds. {_CHOICES}")
            return CommandResult(shown, tuple(notes), None, self.directory)
        return self._finished(ending, shown, notes)

    def _finished(self, ending: Ending, shown: str, notes: list[str]) -> CommandResult:
        if ending.directory:
            self.directory = ending.directory
        else:
            notes.append(f"The shell has ended. {_NEW_SHELL}")
            self.close()
        return CommandResult(shown, tuple(notes), ending.exit_code, self.directory)

    def _shown(self, text: str) -> str:
        advice = "Send the output to a file to read more of it."
        if len(text) > output.SHOWN_CHARACTERS:
            path = f"{self._instance.tmp}/output-{secrets.token_hex(4)}.txt"
            with suppress(OSError):
                files.write(self._instance, path, text.encode())
                advice = f"The output is saved in {path}"
        return output.clipped(text.rstrip("\n"), advice)

    def _refusal(self, reason: str) -> CommandResult:
        return CommandResult(reason, directory=self.directory, is_error=True)


def _problem(command: str, is_input: bool, reset: bool) -> str:
    """Why the call is refused, or nothing."""
    if reset and is_input:
        return "reset=true cannot be used with is_input=true."
    if len(command) > COMMAND_CHARACTERS:
        return f"A command may have at most {COMMAND_CHARACTERS:,} characters."
    if "\0" in command:
        return "A command cannot hold a NUL character."
    return ""


def _keystrokes(typed: str) -> bytes:
    name = typed.strip()
    control = re.fullmatch(r"(?:C|CTRL)[-+]([A-Z])", name.upper())
    if control:
        return bytes([ord(control[1]) - ord("@")])
    return _KEYS.get(name) or typed.removesuffix("\n").encode(errors="replace") + b"\n"
