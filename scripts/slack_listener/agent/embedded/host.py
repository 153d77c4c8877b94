"""The tick's handle on the worker host: the process that loads the SDK once and forks workers."""

import importlib
import importlib.util
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

from slack_listener import logs
from slack_listener.errors import SetupError
from slack_listener.settings import checkout

# Workers start from these alone. What a process was started with can be read back from it.
_INHERITED = {
    *("PATH", "LANG", "LC_ALL", "TZ", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
}
_SDK_SWITCHES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # Else importing it makes a download.
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Else it loads whichever .env file it finds.
    "OPENHANDS_SUPPRESS_BANNER": "1",
    "DO_NOT_TRACK": "1",
    "LOG_LEVEL": "CRITICAL",
}
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from slack_listener.agent.embedded.worker.host import main; main()"
)


class Host:
    def __init__(self, home: Path) -> None:
        self.started: Future[None] = Future()
        self._control, self._far_end = socket.socketpair()
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False
        threading.Thread(target=self._start, args=(home,), daemon=True).start()

    @property
    def has_exited(self) -> bool:
        return self.started.done() and (self._process is None or self._process.poll() is not None)

    def fork_worker(self) -> socket.socket:
        """A connection to a new worker, which lives until that connection is hung up."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._control, [b"w"], [theirs.fileno()])
        return ours

    def close(self) -> None:
        """The host ends its workers and itself when this socket closes, as it does at `kill -9`."""
        self._closed = True
        self._control.close()
        if self._process:
            if not self.started.done():
                self._process.kill()  # Still importing, so it has no workers yet.
            self._process.wait()

    def _start(self, home: Path) -> None:
        try:
            _install_sdk()
            self._launch(home)
        except (SetupError, OSError) as error:
            self.started.set_exception(SetupError(f"The agent could not start: {error}"))
        else:
            logs.info("host_ready")
            self.started.set_result(None)

    def _launch(self, home: Path) -> None:
        home.mkdir(exist_ok=True)
        inherited = {
            name: value for name, value in os.environ.items() if name.upper() in _INHERITED
        }
        with self._far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-c", _PROGRAM, str(Path(__file__).resolve().parents[3])],
                env={"LANG": "C.UTF-8", **inherited, **_SDK_SWITCHES, "HOME": str(home)},
                cwd=home,
                stdin=self._far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,  # A signal to the tick's group must leave it to clean up.
            )
        assert self._process.stderr
        with self._process.stderr as errors:  # The host closes it when it has loaded.
            complaint = errors.read().decode(errors="replace").strip()
        if self._closed or not self._control.recv(1):
            raise SetupError(complaint.rpartition("\n")[2] or "its process was ended")


def _install_sdk() -> None:
    """A cloud run is set up without the agent's packages, as most runs find no work."""
    if importlib.util.find_spec("openhands") is None and (folder := checkout()):
        setup = subprocess.run(
            ["bash", folder / "setup.sh", "agent"],
            capture_output=True,
            errors="replace",
            check=False,
        )
        if setup.returncode:
            raise SetupError(setup.stderr.strip()[-500:])
        importlib.invalidate_caches()
