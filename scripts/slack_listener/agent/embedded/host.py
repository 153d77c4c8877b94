"""The tick's handle on the agent process, which loads the SDK once and runs every conversation."""

import importlib
import importlib.util
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from slack_listener import background, logs
from slack_listener.errors import SetupError
from slack_listener.settings import checkout

EXIT_SECONDS = 2
LOAD_ATTEMPTS = 3  # A process that is killed while it loads is started again.

# The process starts from these alone, and so never holds a Slack token.
_INHERITED = {
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
}
_SDK_SWITCHES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # Without it, importing litellm makes a download.
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Without it, litellm loads whichever .env file it finds.
    "AIOHTTP_KEEPALIVE_TIMEOUT": "55",  # A connection to the model outlasts most commands.
    "ALLOW_SHORT_CONTEXT_WINDOWS": "true",  # The SDK's least window suits its own, longer prompt.
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "DO_NOT_TRACK": "1",
    "LOG_LEVEL": "CRITICAL",
}
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from slack_listener.agent.embedded.process.main import main; main(sys.argv[2] == 'True')"
)


class Host:
    def __init__(self, home: Path, *, keeps_apart: bool = False) -> None:
        """With `keeps_apart`, each session gets a forked process to itself."""
        self._control, self._far_end = socket.socketpair()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False
        self._launching = threading.Lock()
        self.started = background.start_awaited("agent", lambda: self._start(home, keeps_apart))

    @property
    def has_exited(self) -> bool:
        return self.started.done() and (self._process is None or self._process.poll() is not None)

    def connect(self) -> socket.socket:
        """A connection for one session, which lasts until that connection is hung up."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # If the process has gone, the connection just ends.
            socket.send_fds(self._control, [b"s"], [theirs.fileno()])
        return ours

    def kill(self) -> None:
        """Its sandboxes end with it."""
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> None:
        """The process ends when this socket closes, as it also does when the tick is killed."""
        with self._launching:
            self._is_closed = True
            self._control.close()
            self._far_end.close()
        if self._process and self.started.done():
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(EXIT_SECONDS)
        self.kill()

    def _start(self, home: Path, keeps_apart: bool) -> None:
        try:
            _install_sdk()
            if not any(self._load(home, keeps_apart) for _ in range(LOAD_ATTEMPTS)):
                raise SetupError("its process was ended")
        except (SetupError, OSError) as error:
            raise SetupError(f"The agent could not start: {error}") from error
        logs.info("host_ready")

    def _load(self, home: Path, keeps_apart: bool) -> bool:
        """Launch the process and wait until it is ready. Returns False if a signal ended it."""
        process = self._launch(home, keeps_apart)
        assert process.stderr
        with process.stderr as errors:  # The process closes it when it has loaded.
            complaint = errors.read().decode(errors="replace").strip()
        if self._control.recv(1):
            return True
        if process.wait() < 0:
            return False
        raise SetupError(complaint.rpartition("\n")[2] or "its process exited")

    def _launch(self, home: Path, keeps_apart: bool) -> subprocess.Popen[bytes]:
        home.mkdir(exist_ok=True)
        inherited = {name: each for name, each in os.environ.items() if name.upper() in _INHERITED}
        own = {**_SDK_SWITCHES, "OH_PERSISTENCE_DIR": str(home)}
        packages = Path(__file__).resolve().parents[3]
        with self._launching:
            if self._is_closed:
                raise SetupError("the tick is ending")
            if self._process:  # The socket of an earlier attempt has ended with it.
                self._control.close()
                self._control, self._far_end = socket.socketpair()
            with self._far_end:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-c", _PROGRAM, packages, str(keeps_apart)],
                    env={"LANG": "C.UTF-8", **inherited, **own},
                    cwd=home,
                    stdin=self._far_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    # A signal to the tick's group must leave it to clean up.
                    start_new_session=True,
                )
            return self._process


def _install_sdk() -> None:
    """A cloud run is set up without the agent's packages, as most runs find no work."""
    folder = checkout()
    if folder and importlib.util.find_spec("openhands") is None:
        setup = subprocess.run(
            ["bash", folder / "setup.sh", "agent"],
            capture_output=True,
            errors="replace",
            check=False,
        )
        if setup.returncode:
            raise SetupError(setup.stderr.strip()[-500:])
        importlib.invalidate_caches()
