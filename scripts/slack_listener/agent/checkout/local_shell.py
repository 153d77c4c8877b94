"""Running a checkout's scripts on this machine, in a sandbox or outside one."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Protocol

from slack_listener.agent.checkout.repositories import CheckoutFailed
from slack_listener.agent.checkout.shell import (
    CANCELLED,
    GIT_SECONDS,
    OUT_OF_TIME,
    OUTPUT_BYTES,
    Output,
)
from slack_listener.agent.sandbox.processes import Process, SandboxFailed, ready


class Spawner(Protocol):
    """A supervisor or a sandbox. Its programs end when it is closed, and when this process dies."""

    def spawn(self, argv: Sequence[str], variables: Mapping[str, str], /) -> Process: ...

    def close(self) -> None: ...


class LocalShell:
    """It starts its spawner when first used. Any thread may close it, also before that."""

    def __init__(self, start: Callable[[], Spawner]) -> None:
        self._start = start
        self._spawner: Spawner | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def run(
        self,
        script: str,
        variables: Mapping[str, str],
        seconds: float = GIT_SECONDS,
        limit_bytes: int = OUTPUT_BYTES,
    ) -> Output:
        try:
            with closing(self._started().spawn(["sh", "-c", script], variables)) as process:
                process.stdin.close()
                output = _capture(process, time.monotonic() + seconds, limit_bytes)
        except (OSError, SandboxFailed) as error:
            raise CheckoutFailed(CANCELLED if self._is_closed else str(error)) from error
        if self._is_closed:
            raise CheckoutFailed(CANCELLED)
        return output

    def close(self) -> None:
        """All that it ran has gone when this returns."""
        with self._lock:
            self._is_closed = True
            spawner, self._spawner = self._spawner, None
            if spawner:
                spawner.close()

    def _started(self) -> Spawner:
        with self._lock:
            if self._is_closed:
                raise CheckoutFailed(CANCELLED)
            self._spawner = self._spawner or self._start()
            return self._spawner


def _capture(process: Process, give_up_at: float, limit_bytes: int) -> Output:
    """It does not wait for the output's end, which a daemon of the script's could hold open."""
    found = bytearray()
    while len(found) <= limit_bytes:
        if time.monotonic() > give_up_at:
            return Output(OUT_OF_TIME, b"", process.errors())
        ready([process.stdout, process.exit_pipe], give_up_at - time.monotonic())
        chunk = process.stdout.read(1_000_000) if ready([process.stdout], 0) else b""
        if not chunk:
            break
        found += chunk
    if len(found) > limit_bytes:
        complaint = f"git printed more than {limit_bytes:,} bytes"
        return Output(1, bytes(found[: limit_bytes + 1]), complaint)
    exit_code = process.wait(give_up_at - time.monotonic())
    return Output(OUT_OF_TIME if exit_code is None else exit_code, bytes(found), process.errors())
