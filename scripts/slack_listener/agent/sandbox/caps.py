"""Holding a thread to its caps on memory, processes and disk."""

import resource
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from slack_listener import background
from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.sandbox import usage
from slack_listener.agent.sandbox.disk import DiskUse, Shortage
from slack_listener.agent.sandbox.spec import MB, Caps
from slack_listener.agent.sandbox.supervisor import descendants

LOOK_SECONDS = 0.1
# Near the reserve, free space is read often enough to catch a writer this fast.
FASTEST_BYTES_PER_SECOND = 10_000_000_000
SHORTEST_PAUSE_SECONDS = 0.005
FIRST_COUNT_SECONDS = 0.25  # The first command waits at most this long for a count of the files.


class Breach(NamedTuple):
    cause: str
    advice: str

    @property
    def for_agent(self) -> str:
        return f"Your commands were ended, as {self.cause}. {self.advice}"

    @property
    def for_thread(self) -> str:
        return f"The agent's commands hit a limit: {self.cause}."


class CapWatch:
    """Looks at a sandbox several times a second, and calls `enforce` when it is past a cap.

    The second argument of `enforce` says that the last look found the same breach.
    """

    def __init__(
        self, caps: Caps, folder: SandboxFolder, enforce: Callable[[Breach, bool], None]
    ) -> None:
        self._caps = caps
        self._disk = DiskUse(folder, caps.disk_bytes)
        self._enforce = enforce
        self._supervisor = 0
        self._last_breach: Breach | None = None
        self._closed = threading.Event()
        self._looking = threading.Lock()

    def start(self, supervisor: int) -> None:
        self._supervisor = supervisor
        self._disk.finish_count(FIRST_COUNT_SECONDS)
        background.start("sandbox_caps", self._keep_looking)

    def resource_limits(self, has_own_processes: bool) -> dict[int, int]:
        """What the kernel enforces between two looks."""
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: self._disk.largest_file_bytes()}
        if has_own_processes:  # Otherwise this limit counts all the processes of the user.
            limits[resource.RLIMIT_NPROC] = 2 * self._caps.processes + 1000
        return limits

    def lack_of_room(self) -> Breach | None:
        """Why nothing may be written now, if that is so."""
        with self._looking:
            if self._disk.shortage() is Shortage.PAST_CAP:  # Files may have been deleted since.
                self._disk.recount(descendants(self._supervisor))
            return self._disk_breach(self._disk.shortage())

    def look(self, *, waits_for_count: bool) -> None:
        with self._looking:
            if self._closed.is_set():
                return
            pids = descendants(self._supervisor)
            shortage = self._disk.look(pids, waits=waits_for_count)
            breach = self._disk_breach(shortage) or self._process_breach(pids)
            if breach:
                self._enforce(breach, breach == self._last_breach)
            self._last_breach = breach

    def close(self) -> None:
        """`enforce` is not called after this."""
        with self._looking:
            self._closed.set()

    def _keep_looking(self) -> None:
        next_look_at = time.monotonic() + LOOK_SECONDS
        while not self._closed.wait(self._pause_seconds()):
            if time.monotonic() >= next_look_at or self._disk.is_reserve_falling():
                started_at = time.thread_time()
                self.look(waits_for_count=False)
                # With many processes a look is slow, and it must not take over a processor.
                spent = time.thread_time() - started_at
                next_look_at = time.monotonic() + max(LOOK_SECONDS, 10 * spent)

    def _pause_seconds(self) -> float:
        until_reserve = self._disk.space().spare_bytes / FASTEST_BYTES_PER_SECOND
        return min(LOOK_SECONDS, max(SHORTEST_PAUSE_SECONDS, until_reserve))

    def _process_breach(self, pids: list[int]) -> Breach | None:
        tasks, memory = usage.tasks_and_memory(pids)
        caps = self._caps
        if tasks > caps.processes:
            cause = f"they ran more than {caps.processes:,} processes and threads"
            return Breach(f"{cause} (AGENT_MAX_PROCESSES)", "Run fewer at a time.")
        if memory > caps.memory_bytes and usage.exact_memory(pids) > caps.memory_bytes:
            cause = f"they used more than {caps.memory_bytes / MB:,.0f} MB of memory"
            return Breach(f"{cause} (AGENT_MEMORY_MB)", "Work in smaller pieces.")
        return None

    def _disk_breach(self, shortage: Shortage | None) -> Breach | None:
        advice = "Delete files that you do not need."
        if shortage is Shortage.PAST_CAP:
            cause = f"this thread's files take more than {self._caps.disk_bytes / MB:,.0f} MB"
            return Breach(f"{cause} (AGENT_DISK_MB)", advice)
        return Breach("the machine's disk is nearly full", advice) if shortage else None
