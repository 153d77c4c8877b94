"""Holding a thread to its caps on memory, processes and disk."""

import resource
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import NamedTuple

from slack_listener import background
from slack_listener.agent.folders import ThreadFolder
from slack_listener.agent.sandbox import usage
from slack_listener.agent.sandbox.spec import MB, Caps
from slack_listener.agent.sandbox.supervisor import descendants

LOOK_SECONDS = 0.1
QUICKEST_LOOK_SECONDS = 0.005
FASTEST_BYTES_PER_SECOND = 10_000_000_000  # Looks come often enough for a writer this fast.
COUNT_SECONDS = 10  # The thread's files are counted this often, or when space has fallen enough.
FIRST_COUNT_SECONDS = 0.25  # The longest that the first command waits for them to be counted.
SLACK_BYTES = 256_000  # Growth smaller than this is not held against a thread.


class Breach(NamedTuple):
    cause: str
    advice: str

    @property
    def for_agent(self) -> str:
        return f"Your commands were ended, as {self.cause}. {self.advice}"

    @property
    def for_thread(self) -> str:
        return f"The agent's commands were held back, as {self.cause}."


_LOW_SPACE = Breach("the machine's disk is nearly full", "Delete files that you do not need.")


class CapWatch:
    """Looks at a sandbox several times a second, and calls `enforce` when it is past a cap.

    The second argument of `enforce` says that the last look found the same breach.
    """

    def __init__(
        self, caps: Caps, folder: ThreadFolder, enforce: Callable[[Breach, bool], None]
    ) -> None:
        self._caps = caps
        self._folder = folder
        self._enforce = enforce
        self._supervisor = 0
        self._last_breach: Breach | None = None
        self._closed = threading.Event()
        self._looking = threading.RLock()
        self._stored: int | None = None  # By the last count.
        self._allowed = caps.disk_bytes  # More, if the thread is already past its cap.
        self._space = self._space_at_count = usage.space(folder.root)
        self._written = 0
        self._next_count_at = 0.0
        self._count: Future[int] | None = None
        self._begin_count([])

    def start(self, supervisor: int) -> None:
        self._supervisor = supervisor
        self._finish_count(FIRST_COUNT_SECONDS)
        background.start("sandbox_caps", self._keep_looking)

    def resource_limits(self, has_own_processes: bool) -> dict[int, int]:
        """What the kernel enforces between two looks."""
        room = min(self._caps.disk_bytes, usage.space(self._folder.root).spare_bytes)
        file_bytes = 0 if self._known_lack_of_room() else room + 2 * SLACK_BYTES
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: file_bytes}
        if has_own_processes:  # Otherwise this limit counts all the processes of the user.
            limits[resource.RLIMIT_NPROC] = 2 * self._caps.processes + 1000
        return limits

    def lack_of_room(self) -> Breach | None:
        """Why nothing may be written now, if that is so."""
        with self._looking:
            if self._is_past_disk_cap():
                self._count_now()
            return self._known_lack_of_room()

    def check_now(self) -> None:
        """A command that is over in a moment may have passed a cap between two looks."""
        with self._looking:
            if self._may_have_passed_disk_cap(usage.space(self._folder.root)):
                self._count_now()
            self._look()

    def close(self) -> None:
        self._closed.set()
        with self._looking:  # No callback comes after this.
            return

    def _keep_looking(self) -> None:
        while True:
            seconds = abs(self._space.spare_bytes) / FASTEST_BYTES_PER_SECOND
            if self._closed.wait(min(LOOK_SECONDS, max(QUICKEST_LOOK_SECONDS, seconds))):
                return
            with self._looking:
                self._look()

    def _look(self) -> None:
        if self._closed.is_set():
            return
        pids = descendants(self._supervisor)
        breach = self._process_breach(pids) or self._space_breach(pids)
        if breach:
            self._enforce(breach, breach == self._last_breach)
        self._last_breach = breach
        self._finish_count(0)
        if self._count is None and self._is_count_due():
            self._begin_count(pids)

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

    def _space_breach(self, pids: list[int]) -> Breach | None:
        """Counting files is too slow here. A thread is blamed if it wrote while space fell."""
        space, written = usage.space(self._folder.root), usage.written_bytes(pids)
        fallen = self._space.spare_bytes - space.spare_bytes
        wrote = written - self._written
        if space.is_low and min(fallen, wrote) >= 0 and min(fallen, wrote) < SLACK_BYTES:
            return None  # The figures stand, so that slow growth adds up.
        self._space, self._written = space, written
        return _LOW_SPACE if space.is_low and min(fallen, wrote) > 0 else None

    def _is_count_due(self) -> bool:
        is_time = time.monotonic() >= self._next_count_at
        return is_time or self._may_have_passed_disk_cap(self._space)

    def _may_have_passed_disk_cap(self, space: usage.Space) -> bool:
        fallen = self._space_at_count.spare_bytes - space.spare_bytes
        room = 0 if space.is_low else self._allowed - (self._stored or 0)
        return fallen > max(room, SLACK_BYTES)

    def _begin_count(self, pids: list[int]) -> None:
        def count() -> int:
            started_at = time.monotonic()
            stored = usage.stored_bytes(own) + usage.nameless_bytes(pids)
            taken = time.monotonic() - started_at
            self._next_count_at = time.monotonic() + max(COUNT_SECONDS, 20 * taken)
            return stored

        own = (*self._folder.agent_owned, self._folder.shared_memory)
        self._space_at_count = usage.space(self._folder.root)
        self._count = background.start("sandbox_disk", count)

    def _count_now(self) -> None:
        self._finish_count(None)
        self._begin_count(descendants(self._supervisor))
        self._finish_count(None)

    def _finish_count(self, timeout: float | None) -> None:
        if self._count is None or not wait([self._count], timeout).done:
            return
        count, self._count = self._count, None
        if count.exception():
            return
        before, self._stored = self._stored, count.result()
        has_grown = before is not None and self._stored > before + SLACK_BYTES
        is_past = before is not None and self._stored > self._allowed
        breach = self._known_lack_of_room() if has_grown or is_past else None
        # A thread that is past its cap must still be able to run the command that deletes files.
        self._allowed = max(
            self._caps.disk_bytes, self._stored + SLACK_BYTES * self._is_past_disk_cap()
        )
        if breach and not self._closed.is_set():
            self._enforce(breach, False)

    def _is_past_disk_cap(self) -> bool:
        return (self._stored or 0) > self._caps.disk_bytes

    def _known_lack_of_room(self) -> Breach | None:
        if self._is_past_disk_cap():
            cause = f"this thread's files take more than {self._caps.disk_bytes / MB:,.0f} MB"
            return Breach(f"{cause} (AGENT_DISK_MB)", _LOW_SPACE.advice)
        return _LOW_SPACE if usage.space(self._folder.root).is_low else None
