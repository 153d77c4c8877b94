"""A thread's entries, which are stored by the calls that save the thread."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from slack_listener.audit.entry import Entry
from slack_listener.audit.log import AuditLog
from slack_listener.state import pages


class Journal:
    """Each page that it writes replaces its last, so that a whole turn leaves one key to read."""

    def __init__(self, log: AuditLog) -> None:
        self.unsaved: list[Entry] = []
        self._log = log
        self._last_page: dict[str, list[Entry]] = {}  # It is empty if that page must stay.

    @contextmanager
    def saving(self, further: Sequence[Entry]) -> Iterator[tuple[dict[str, object], list[str]]]:
        """Yield the records to add and the keys to delete. If the body raises, nothing changes."""
        if not (self.unsaved or further):
            yield {}, []
            return
        saved = (entry for page in self._last_page.values() for entry in page)
        entries = [*saved, *self.unsaved, *further]
        added = self._log.pages_for(entries)
        yield added, list(self._last_page)
        key, *of_other_days = added
        self._last_page = {key: entries} if pages.is_small(key) and not of_other_days else {}
        self.unsaved = []
