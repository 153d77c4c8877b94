"""Starting, awaiting and stopping real servers on loopback."""

import atexit
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import requests


def free_port():
    """A port that refuses connections, and that only a server which names it can get.

    A port that was merely found free could go to another test while its server is starting.
    """
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def wait_until(probe, what, seconds=150):
    """Return the first true result of `probe`."""
    give_up_at = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


@contextmanager
def serving(command, folder, **options):
    """Run a server in `folder`, with its output in server.log there."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "server.log").open("ab") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def wait_until_ready(url, process, folder):
    def ready():
        assert process.poll() is None, (folder / "server.log").read_text()[-4000:]
        with suppress(requests.RequestException):
            return requests.get(f"{url}/ready", timeout=5).ok

    wait_until(ready, f"{url} to start", 400)
