"""One channel's memory in the store, where many threads may change it at once.

A change creates the next numbered version, so of two rivals one wins and the other starts again.
The newest version is then copied to a fixed key, which a turn reads with one call.

An old version is emptied but never deleted, or a slow writer could create it a second time.
No key is ever listed, and all of them sort after the kinds that are.
"""

from collections.abc import Callable

from slack_listener.memory.rules import Memory
from slack_listener.state.records import Records


class MemoryStorage:
    def __init__(self, records: Records, channel: str) -> None:
        self._records = records
        self._key = f"z-memory:{channel}"

    def published(self) -> Memory:
        """It lacks a change only until that change's writer, or its successor, has published."""
        return self._records.get(self._key, Memory) or Memory()

    def commit(self, change: Callable[[Memory], Memory]) -> tuple[Memory, Memory]:
        """Returns the memory before and after. `change` may be called more than once.

        Turns see the change only once `publish` has been called.
        """
        before = self.published()
        while True:
            before = self._newest_from(before)
            after = change(before)
            if after is before or self._records.create(self._version_key(after.version), after):
                return before, after

    def publish(self) -> Memory:
        """Bring the copy up to date, and return it. Anyone may call this at any time."""
        while True:
            # It is read again after each write, which may have landed on top of a newer one.
            published = self.published()
            newest = self._newest_from(published)
            if newest is published:
                return newest
            for version in range(max(published.version, 1), newest.version):
                self._records.put(self._version_key(version), Memory(version))
            self._records.put(self._key, newest)

    def _newest_from(self, memory: Memory) -> Memory:
        """An emptied version always has a successor, so it is never the result."""
        while True:
            following = self._records.get(self._version_key(memory.version + 1), Memory)
            if following is None:
                return memory
            memory = following

    def _version_key(self, version: int) -> str:
        return f"{self._key}:{version}"
