"""The outside's handle on a supervisor, and on the programs that it runs."""

import marshal
import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from slack_listener import background
from slack_listener.agent.sandbox import supervisor

PYTHON = str(Path(sys.executable).resolve())
REPLY_SECONDS = 30
ERROR_BYTES = 4000

_KILLED = 137  # A program that was lost with its supervisor gets this exit code too.
# If the machine runs out of memory, the kernel is to end these processes before the listener's.
_FIRST_TO_GO = 'echo 800 2>/dev/null >/proc/self/oom_score_adj; exec "$@"'
# The supervisor's code is its first packet. Compiling it there would cost each sandbox a megabyte.
_COMPILED = marshal.dumps(compile(Path(supervisor.__file__).read_bytes(), "supervisor", "exec"))
_LOADER = "import marshal, os; exec(marshal.loads(os.read(0, 99_999)))  # slack-listener sandbox"


class SandboxFailed(Exception):
    """The sandbox could not start, or has gone."""


class Supervisor:
    """All that it runs has ended once it is closed, or once this process has died."""

    def __init__(self, wrapper: Sequence[str] = (), fds: Sequence[int] = ()) -> None:
        """`wrapper` is a command to run it under, and `fds` are for that command."""
        self._control, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._control.settimeout(REPLY_SECONDS)
        self._asking = threading.RLock()
        with far_end:
            self._control.send(_COMPILED)
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _FIRST_TO_GO, "sh", *wrapper, PYTHON, "-ISBc", _LOADER],
                env={},  # What a process was started with can be read back from it.
                cwd="/",
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=fds,
                start_new_session=True,  # A signal to our group must leave it to clean up.
            )
        self.pid = self._process.pid
        self._is_closed = False
        self._complaint = "it is closed"

    def confine(self, call_filter: bytes, ruleset: int | None, *, owns_devices: bool) -> None:
        fds = [] if ruleset is None else [ruleset]
        with self.closed_on_failure():
            self._ask("confine", call_filter, owns_devices, fds=fds)

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except SandboxFailed:
            self.close()
            raise

    def listen(self, port: int) -> socket.socket:
        """A socket that listens on the sandbox's own loopback."""
        return socket.socket(fileno=self._ask("listen", port)[1][0])

    def open_terminal(self) -> tuple[FileIO, FileIO]:
        """The controlling end, then the programs' end."""
        ours, theirs = self._ask("open_terminal")[1]
        return FileIO(ours, "r+"), FileIO(theirs, "r+")

    def spawn(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        directories: Sequence[str] = (),
        limits: Mapping[int, int] | None = None,
        terminal: FileIO | None = None,
    ) -> Process:
        """Start in the first of `directories` that exists. Output goes to `terminal`, if given."""
        # A shell searches PATH, and words the error for a program that is missing.
        command = [*map(_encode, ("/bin/sh", "-c", 'exec "$@"', "sh", *argv))]
        variables = {_encode(name): _encode(value) for name, value in environment.items()}
        stdin, stdout, stderr, exit_code = os.pipe(), os.pipe(), os.pipe(), os.pipe()
        ours = [FileIO(stdin[1], "w"), *(FileIO(each[0]) for each in (stdout, stderr, exit_code))]
        theirs = [stdin[0], stdout[1], stderr[1], exit_code[1]]
        outputs = [terminal.fileno()] * 2 if terminal else theirs[1:3]
        try:
            arguments = command, variables, [*map(_encode, directories)], dict(limits or {})
            session, _ = self._ask("spawn", *arguments, fds=[theirs[0], *outputs, theirs[3]])
        except SandboxFailed:
            for file in ours:
                file.close()
            raise
        finally:
            for fd in theirs:
                os.close(fd)
        return Process(self, session, *ours)

    def end(self, sessions: Sequence[int], *, spare_them: bool = False) -> None:
        """Kill the processes of these sessions, or all others. They have gone when this returns."""
        with suppress(SandboxFailed):
            self._ask("end", list(sessions), spare_them)

    def close(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)  # This also wakes a request that is waiting.
        with self._asking:
            if self._is_closed:
                return
            self._is_closed = True
            self._control.close()
            try:
                complaint = self._process.communicate(timeout=REPLY_SECONDS)[1]
            except subprocess.TimeoutExpired:
                self._process.kill()
                return
            last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            self._complaint = last_line[:ERROR_BYTES] or self._complaint

    def _ask(
        self, method: str, *arguments: object, fds: Sequence[int] = ()
    ) -> tuple[int, list[int]]:
        request = marshal.dumps((method, arguments))  # type: ignore[arg-type]
        if len(request) > supervisor.REQUEST_BYTES:
            raise SandboxFailed("a program's arguments and variables may take at most 200 kB")
        with self._asking:
            try:
                socket.send_fds(self._control, [request], fds)
                reply, handed, _, _ = socket.recv_fds(self._control, ERROR_BYTES, 2)
            except OSError:
                reply, handed = b"", []
            if not reply:
                self.close()
                raise SandboxFailed(f"the sandbox is not running: {self._complaint}")
        for fd in handed:
            os.set_inheritable(fd, False)
        if not reply.isdigit():
            raise SandboxFailed(f"{method}: {reply[1:].decode(errors='replace')}")
        return int(reply), handed


class Process:
    """A program in a session of its own. Whatever it writes is untrusted."""

    def __init__(self, owner: Supervisor, session: int, *files: FileIO) -> None:
        self.session = session
        self.stdin, self.stdout, stderr, self.exit_pipe = files
        self._owner = owner
        self._exit_code: int | None = None
        self._errors = b""
        self._lock = threading.RLock()
        self._collecting = background.start("sandbox_stderr", lambda: self._collect(stderr))

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit code as a shell would give it, or None if it is still running."""
        if self._exit_code is None and ready([self.exit_pipe], timeout):
            with self._lock:
                if self._exit_code is None:
                    code = self.exit_pipe.read(3) or b""
                    self._exit_code = int(code) if code.isdigit() else _KILLED
        return self._exit_code

    def errors(self) -> str:
        """The end of its standard error."""
        with suppress(TimeoutError):
            self._collecting.result(0 if self.wait(0) is None else 1)
        return self._errors.decode(errors="replace").strip()

    def close(self) -> None:
        """End it, and what it started."""
        with self._lock:
            if not self.exit_pipe.closed:
                self._owner.end([self.session])
                if self.wait(REPLY_SECONDS) is None:
                    self._exit_code = _KILLED
            for file in (self.stdin, self.stdout, self.exit_pipe):
                file.close()

    def _collect(self, stderr: FileIO) -> None:
        with stderr:
            while chunk := stderr.read(65_536):
                self._errors = (self._errors + chunk)[-ERROR_BYTES:]


def ready[F: (FileIO, socket.socket)](
    files: Sequence[F], timeout: float | None, event: int = select.POLLIN
) -> list[F]:
    """Those that can be read, or have been hung up. Unlike `select`, for any descriptor."""
    poller = select.poll()
    for file in files:
        poller.register(file, event)
    found = dict(poller.poll(None if timeout is None else max(0, timeout) * 1000))
    return [file for file in files if file.fileno() in found]


def write_all(file: FileIO, data: bytes, timeout: float) -> bool:
    """False if the reader has gone, or did not take it all in time."""
    give_up_at, rest = time.monotonic() + timeout, memoryview(data)
    os.set_blocking(file.fileno(), False)
    with suppress(OSError):
        while rest and ready([file], give_up_at - time.monotonic(), select.POLLOUT):
            rest = rest[file.write(rest) or 0 :]
            if time.monotonic() > give_up_at:
                break
    return not rest


def _encode(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:  # The model can write a lone surrogate.
        return text.encode(errors="replace")
