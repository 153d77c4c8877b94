"""One bash on a pseudo-terminal, and all that it has written.

Bash reads its commands from a pipe, so they are not echoed, edited or cut to a terminal's line
length. Each command then runs with the terminal as its streams. A marker written to the same
terminal follows its last output, which tells the end of a command without any waiting.
"""

import math
import re
import secrets
import termios
import threading
import time
from collections.abc import Callable
from io import FileIO
from typing import NamedTuple

from slack_listener import background
from slack_listener.agent.sandbox import output
from slack_listener.agent.sandbox.processes import Process, SandboxFailed, ready, write_all

ARGV = ("bash", "--norc", "--noprofile", "--noediting", "+H", "+o", "history", "-i")
VARIABLES = {"PS1": ""}
WRITE_SECONDS = 10
INTERRUPT = b"\x03"

_ROWS, _COLUMNS = 200, 256
# After the terminal's own name come the command's number, its exit code and the directory.
_MARKER = rb"\x00%b (\d{1,9}) (\d{1,3}) ([^\0]{0,%d})\0"
_MARKER_BYTES = 8192
_LAST_READS = 64  # What the shell left behind may never stop writing.
_DIRECTORY_BYTES = 4096  # A shell can be deeper than this, and then its directory is cut short.
_OUTPUT_FLAGS, _LOCAL_FLAGS = 1, 3  # These are places in the list that `tcgetattr` returns.

# Prompts go to the shell's own standard error. Git's identity goes in the agent's own file, where a
# set-up may have put another.
_SET_UP = rb"""exec 2>/dev/null; unset HISTFILE MAILCHECK; export -n PS1
[[ $(<~/.gitconfig) == *email*=* ]] ||
    (printf '\n[user]\nname = OpenHands\nemail = agent@localhost\n' >>~/.gitconfig)
"""


class Ending(NamedTuple):
    exit_code: int
    directory: str = ""  # It is empty if the shell itself ended.


class Terminal:
    def __init__(self, ends: tuple[FileIO, FileIO], spawn: Callable[[FileIO], Process]) -> None:
        self._screen, self._device = ends
        self._modes = termios.tcgetattr(self._device)
        self._modes[_OUTPUT_FLAGS] &= ~termios.OPOST
        self._modes[_LOCAL_FLAGS] = self._modes[_LOCAL_FLAGS] & ~termios.ECHO | termios.NOFLSH
        termios.tcsetattr(self._device, termios.TCSANOW, self._modes)
        termios.tcsetwinsize(self._device, (_ROWS, _COLUMNS))
        try:
            self._bash = spawn(self._device)
        except SandboxFailed:
            self._screen.close()
            self._device.close()
            raise
        self._name = secrets.token_hex(8).encode()
        self._marker = re.compile(_MARKER % (self._name, _DIRECTORY_BYTES))
        self._changed = threading.Condition()
        self._written = output.Buffer()
        self._written_at = 0.0
        self._count = 0
        self._ending: Ending | None = Ending(0)
        self.has_exited = False
        write_all(self._bash.stdin, _SET_UP, WRITE_SECONDS)
        self._reading = background.start("terminal", self._read)

    @property
    def is_busy(self) -> bool:
        return self._ending is None

    def start(self, command: str) -> None:
        with self._changed:
            self._count += 1
            if not self.has_exited:
                self._ending = None
        try:
            # The last program may have left other modes, or input that it did not read.
            termios.tcsetattr(self._device, termios.TCSANOW, self._modes)
            termios.tcflush(self._device, termios.TCIFLUSH)
        except termios.error:
            return  # The shell has just gone, which the reader reports.
        line = rb"\builtin eval %b </dev/tty >/dev/tty 2>&1" % _quoted(command)
        write_all(self._bash.stdin, line + b"\n" + self._report(), WRITE_SECONDS)

    def type(self, keys: bytes) -> bool:
        """False if the program did not take them."""
        was_taken = write_all(self._screen, keys, WRITE_SECONDS)
        if keys == INTERRUPT:  # The signal may have caught the shell in its report.
            write_all(self._bash.stdin, self._report(), WRITE_SECONDS)
        return was_taken

    def wait(self, seconds: float, silence_seconds: float = math.inf) -> Ending | None:
        """None if the command still runs after `seconds`, or has been silent for too long."""
        started_at = time.monotonic()
        with self._changed:
            while self._ending is None:
                silent_since = max(started_at, self._written_at)
                give_up_at = min(started_at + seconds, silent_since + silence_seconds)
                remaining = give_up_at - time.monotonic()
                if remaining <= 0:
                    break
                self._changed.wait(min(remaining, threading.TIMEOUT_MAX))
            return self._ending

    def take_output(self) -> str:
        with self._changed:
            written, self._written = self._written, output.Buffer()
        return output.plain(self._marker.sub(b"", bytes(written)))

    def close(self) -> None:
        """Call once the shell has been ended."""
        self._reading.exception()
        self._bash.close()
        self._screen.close()
        self._device.close()

    def _report(self) -> bytes:
        """The line that has the shell write the marker."""
        form = rf"\000{self._name.decode()} {self._count} %d %.{_DIRECTORY_BYTES}s\0"
        line = rf"""\builtin printf '{form}' $? "${{PWD:-/}}" >/dev/tty"""
        # A `set -e` or `set -u` that lasted would end the shell at some later, innocent command.
        return f"{line}; set +eu\n".encode()

    def _read(self) -> None:
        """This goes on between commands, or a job in the background would block on its output."""
        recent = b""
        try:
            while self._bash.exit_pipe not in ready([self._screen, self._bash.exit_pipe], None):
                recent = self._take_in(recent)
            for _ in range(_LAST_READS):
                if ready([self._screen], 0):
                    recent = self._take_in(recent)
        finally:
            with self._changed:
                self.has_exited = True
                self._ending = Ending(self._bash.wait(0) or 0)
                self._changed.notify_all()

    def _take_in(self, recent: bytes) -> bytes:
        chunk = self._screen.read(65_536) or b""
        recent = recent[-_MARKER_BYTES:] + chunk
        with self._changed:
            self._written.add(chunk)
            self._written_at = time.monotonic()
            for count, exit_code, directory in self._marker.findall(recent):
                if int(count) == self._count and self._ending is None:
                    self._ending = Ending(int(exit_code), directory.decode(errors="replace"))
                    self._changed.notify_all()
        return recent


def _quoted(command: str) -> bytes:
    """One line of plain ASCII that bash reads back as exactly this text."""
    text = command.encode(errors="replace")
    return b"$'%b'" % re.sub(rb"[^ -~]|['\\]", lambda found: rb"\x%02x" % found[0][0], text)
