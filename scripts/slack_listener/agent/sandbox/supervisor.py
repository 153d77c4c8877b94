"""The first process in a sandbox. It starts programs on request, and ends them all at hang-up.

It runs in a Python of its own for each thread. To start in milliseconds and stay small, it imports
nothing from this package and only the lightest parts of the standard library.

Its standard input is a packet socket. A request is a marshalled `(method, arguments)`, and the
reply is a number, or `!` and an error. Either may carry file descriptors.
"""

# ruff: noqa: PTH112, PTH123, PTH208  (pathlib takes longer to import than all the rest)
import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import fcntl
import marshal
import os
import resource
import select
import sys
import termios
import time

REQUEST_BYTES = 200_000
NOT_RUN = 127  # A shell gives this exit code for a program that cannot be found.

_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 22, 36, 38
_SECCOMP_MODE_FILTER = 2
_SYS_LANDLOCK_RESTRICT_SELF = 446
_MS_REMOUNT_BIND_READ_ONLY = 32 | 4096 | 1
_CAPABILITY_VERSION = 0x20080522
_DEVICES = (b"null", b"zero", b"full", b"random", b"urandom", b"tty")

_libc = ctypes.CDLL(None, use_errno=True)

type Reply = tuple[int, list[int]]  # The list holds the descriptors to hand over.


class _Requests:
    def __init__(self) -> None:
        self._exit_pipes: dict[int, int] = {}
        self._ruleset: int | None = None

    def confine(self, fds: list[int], call_filter: bytes, owns_devices: bool) -> Reply:
        """Restrict all later programs. The descriptor, if there is one, is a Landlock ruleset."""
        self._ruleset = os.dup(fds[0]) if fds else None
        if owns_devices:
            _protect_devices()
        _prctl(_PR_SET_NO_NEW_PRIVS, 1)
        header, none = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
        _check(_libc.capset(header, none))
        if call_filter:
            code = ctypes.create_string_buffer(call_filter)
            program = (ctypes.c_ulong * 2)(len(call_filter) // 8, ctypes.addressof(code))
            _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program))
        return 0, []

    def listen(self, fds: list[int], port: int) -> Reply:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", port))
        listener.listen(512)
        return 0, [listener.detach()]

    def open_terminal(self, fds: list[int]) -> Reply:
        return 0, list(os.openpty())

    def spawn(
        self,
        fds: list[int],
        argv: list[bytes],
        environment: dict[bytes, bytes],
        directories: list[bytes],
        limits: dict[int, int],
    ) -> Reply:
        """The descriptors are the three standard streams, then a pipe for the exit code."""
        pid = os.fork()
        if pid:
            self._exit_pipes[pid] = os.dup(fds[3])
            return pid, []
        try:
            _become_own_session(fds[:3], limits)
            if self._ruleset is not None:
                _check(_libc.syscall(_SYS_LANDLOCK_RESTRICT_SELF, self._ruleset, 0))
            os.chdir(next(filter(_can_enter, directories), b"/"))
            os.execve(argv[0], argv, environment)
        except (OSError, ValueError) as error:
            os.write(2, f"{error}\n".encode(errors="replace"))
        finally:
            os._exit(NOT_RUN)

    def end(self, fds: list[int], sessions: list[int], spare_them: bool) -> Reply:
        """Kill the processes of these sessions, or with `spare_them` all others."""
        # As the first process of a namespace, this can stop all the others in one call. Then none
        # can fork faster than it is killed.
        freezes = spare_them and os.getpid() == 1
        if freezes:
            _kill(-1, _signal.SIGSTOP)
        while True:
            everyone = descendants(os.getpid())
            doomed = [pid for pid in everyone if _is_doomed(pid, sessions, spare_them)]
            if not doomed:
                break
            for pid in doomed:
                _kill(pid, _signal.SIGKILL)
            time.sleep(0.001)
            self.reap()
        if freezes:
            _kill(-1, _signal.SIGCONT)
        return 0, []

    def reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid in self._exit_pipes:
                _report_exit(self._exit_pipes.pop(pid), os.waitstatus_to_exitcode(status))


def descendants(ancestor: int) -> list[int]:
    """Parents come before their children."""
    found = [ancestor]
    for pid in found:
        try:
            for task in os.listdir(f"/proc/{pid}/task"):
                found += map(int, read_proc(pid, f"task/{task}/children").split())
        except OSError:
            continue
    return found[1:]


def read_proc(pid: int, name: str) -> bytes:
    """Empty if the process has gone."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _is_doomed(pid: int, sessions: list[int], spare_them: bool) -> bool:
    try:
        os.kill(pid, 0)  # Unconfined, a program may have become another user's.
        # A program that has only just been forked is not in its own session yet.
        return (pid in sessions or os.getsid(pid) in sessions) != spare_them
    except OSError:
        return False


def _kill(pid: int, signal: int) -> None:
    try:
        os.kill(pid, signal)
    except OSError:
        return


def _report_exit(pipe: int, code: int) -> None:
    try:
        os.write(pipe, b"%d" % (code if code >= 0 else 128 - code))
    except BrokenPipeError:
        pass
    finally:
        os.close(pipe)


def _can_enter(directory: bytes) -> bool:
    return os.path.isdir(directory) and os.access(directory, os.X_OK)


def _become_own_session(streams: list[int], limits: dict[int, int]) -> None:
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    if os.isatty(1):
        fcntl.ioctl(1, termios.TIOCSCTTY, 0)
    for name in ("HUP", "INT", "QUIT", "TERM", "PIPE", "XFSZ"):
        _signal.signal(getattr(_signal, f"SIG{name}"), _signal.SIG_DFL)
    for kind, wanted in limits.items():
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))


def _protect_devices() -> None:
    """The devices are the machine's own, so root could change their modes for everyone."""
    try:
        os.unshare(os.CLONE_NEWNS)
    except PermissionError:  # An AppArmor profile withholds the right to mount.
        return
    for path in (b"/dev/" + name for name in _DEVICES):
        kept = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NOEXEC)
        flags = ctypes.c_ulong(_MS_REMOUNT_BIND_READ_ONLY | kept)
        _check(_libc.mount(None, path, None, flags, None))


def _prctl(option: int, first: int, second: int = 0) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))))


def _check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _answer(control: _socket.socket, requests: _Requests) -> bool:
    """Serve one request. False at hang-up."""
    request, rights, _, _ = control.recvmsg(REQUEST_BYTES, 256, _socket.MSG_CMSG_CLOEXEC)
    if not request:
        return False
    received = [fd for _, _, packed in rights for fd in memoryview(packed).cast("i")]
    method, arguments = marshal.loads(request)
    try:
        number, handed = getattr(requests, method)(received, *arguments)
        reply = b"%d" % number
    except OSError as error:
        reply, handed = f"!{error}".encode(errors="replace"), []
    packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in handed)
    control.sendmsg([reply], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
    for fd in (*received, *handed):
        os.close(fd)
    return True


def main() -> None:
    # The programs run as the same user, and must not read this process or take its socket.
    _prctl(_PR_SET_DUMPABLE, 0)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    for signal in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM):
        _signal.signal(signal, _signal.SIG_IGN)
    child_exits, wake = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    control, requests = _socket.socket(fileno=0), _Requests()
    try:
        while True:
            if child_exits in select.select([0, child_exits], [], [])[0]:
                os.read(child_exits, 4096)
                requests.reap()
            if select.select([0], [], [], 0)[0] and not _answer(control, requests):
                break
    finally:
        requests.end([], [], spare_them=True)
    os._exit(0)


if __name__ == "__main__":
    main()
