"""How much a thread has stored, and whether it may store more."""

import time
from concurrent.futures import Future, wait
from enum import Enum, auto

from slack_listener import background
from slack_listener.agent.folders import SandboxFolder
from slack_listener.agent.sandbox import usage

COUNT_SECONDS = 10  # Files are counted this often, and sooner if free space has fallen enough.
SLACK_BYTES = 256_000  # Growth smaller than this is not held against a thread.


class Shortage(Enum):
    PAST_CAP = auto()
    LOW_SPACE = auto()  # The file system is down to the reserve that is kept for the state.


class DiskUse:
    """Counting files is slow, so it runs in the background and its result is picked up later.

    Only growth is held against a thread: one that is short of room must still be able to run the
    command that deletes its files. The methods are for one caller at a time.
    """

    def __init__(self, folder: SandboxFolder, cap_bytes: int) -> None:
        self._folder = folder
        self._cap_bytes = cap_bytes
        self._stored: int | None = None
        self._counting: Future[int] | None = None
        self._next_count_at = 0.0
        self._space_at_count = self._space_at_look = self.space()
        self._was_low_at_count = False
        self._written_at_look = 0
        self._taken_from_reserve = 0
        self._begin_count([])

    def space(self) -> usage.Space:
        return usage.space(self._folder.root)

    def shortage(self) -> Shortage | None:
        if (self._stored or 0) > self._cap_bytes:
            return Shortage.PAST_CAP
        return Shortage.LOW_SPACE if self.space().is_low else None

    def largest_file_bytes(self) -> int:
        """It is a little more than fits, so that a file which reaches it is noticed."""
        if self.shortage():
            return 0
        return min(self._cap_bytes, self.space().spare_bytes) + 2 * SLACK_BYTES

    def is_reserve_falling(self) -> bool:
        space = self.space()
        return space.is_low and self._space_at_look.spare_bytes - space.spare_bytes > SLACK_BYTES

    def look(self, pids: list[int], *, waits: bool) -> Shortage | None:
        """The shortage that the thread has just made worse. `waits` is for a due count."""
        if self._takes_from_reserve(pids):
            return Shortage.LOW_SPACE
        must_count = self._may_have_outgrown_its_room()
        has_outgrown = self.finish_count(None if waits and must_count else 0)
        if self._counting is None and (must_count or time.monotonic() >= self._next_count_at):
            self._begin_count(pids)
            if waits and must_count:
                has_outgrown |= self.finish_count(None)
        return self.shortage() if has_outgrown else None

    def recount(self, pids: list[int]) -> None:
        self.finish_count(None)
        self._begin_count(pids)
        self.finish_count(None)

    def finish_count(self, timeout: float | None) -> bool:
        """Take up a count that ends in time. True if the thread has grown without room to."""
        if self._counting is None or not wait([self._counting], timeout).done:
            return False
        count, self._counting = self._counting, None
        if count.exception():  # It has been logged, and the next count may work.
            return False
        before, self._stored = self._stored, count.result()
        was_low, self._was_low_at_count = self._was_low_at_count, self.space().is_low
        if before is None:
            return False
        has_grown = self._stored > before + SLACK_BYTES
        if self._stored > self._cap_bytes:
            return has_grown or before <= self._cap_bytes
        return has_grown and was_low

    def _takes_from_reserve(self, pids: list[int]) -> bool:
        """This cannot wait for a count, so a thread is blamed for what it wrote as space fell."""
        space, written = self.space(), usage.written_bytes(pids)
        fallen = self._space_at_look.spare_bytes - space.spare_bytes
        wrote = written - self._written_at_look
        self._space_at_look, self._written_at_look = space, written
        taken = self._taken_from_reserve + max(0, min(fallen, wrote)) if space.is_low else 0
        self._taken_from_reserve = taken if taken <= SLACK_BYTES else 0
        return taken > SLACK_BYTES

    def _may_have_outgrown_its_room(self) -> bool:
        space = self.space()
        room = 0 if space.is_low else self._cap_bytes - (self._stored or 0)
        has_used_files = space.spare_files < min(0, self._space_at_count.spare_files)
        fallen = self._space_at_count.spare_bytes - space.spare_bytes
        return has_used_files or fallen > max(room, SLACK_BYTES)

    def _begin_count(self, pids: list[int]) -> None:
        def count() -> int:
            started_at = time.monotonic()
            own = (*self._folder.agent_owned, self._folder.shared_memory)
            stored = usage.stored_bytes(own) + usage.nameless_bytes(pids)
            ended_at = time.monotonic()
            self._next_count_at = ended_at + max(COUNT_SECONDS, 20 * (ended_at - started_at))
            return stored

        self._space_at_count = self.space()
        self._counting = background.start("sandbox_disk", count)
