"""Writing and reading the audit record, which is kept in pages by UTC day."""

import hashlib
import uuid
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

import msgspec

from slack_listener.audit.entry import Entry, Kind
from slack_listener.audit.wording import shortened
from slack_listener.clock import Clock
from slack_listener.state.pages import Pages
from slack_listener.state.records import Records
from slack_listener.thread_key import ThreadKey
from slack_listener.times import day

# It sorts after every kind of key that a tick or a turn lists, and before the many threads.
KEY_KIND = "stored-audit"
DETAIL_CHARACTERS = 30_000

# By "USER CHANNEL", these are lists of entries. A search decodes only those that it wants.
type _Page = dict[str, msgspec.Raw]

_decode_entries = msgspec.json.Decoder(list[Entry]).decode


class AuditLog:
    def __init__(self, records: Records, clock: Clock, mask: Callable[[str], str]) -> None:
        self.mask = mask
        self._clock = clock
        self._pages: Pages[_Page] = Pages(records, KEY_KIND, dict[str, msgspec.Raw], _merge)

    def record(self, user: str, thread: ThreadKey, kind: Kind, detail: str, once: str = "") -> None:
        """Store an entry now, in one call to the store. Any thread may call this.

        Give `once` where the call may be repeated after a crash: of a thread's entries of one kind
        with the same `once`, only the first is ever read.
        """
        entry = self.entry(user, thread, kind, detail, once)
        self._pages.add(day(entry.at), _page([entry]))

    def entry(self, user: str, thread: ThreadKey, kind: Kind, detail: str, once: str = "") -> Entry:
        """An entry of this moment that is not yet stored."""
        name = f"{thread}:{kind}:{once or uuid.uuid4()}"
        identity = hashlib.blake2b(name.encode(errors="replace"), digest_size=8).hexdigest()
        shown = shortened(self.mask(detail), DETAIL_CHARACTERS).encode(errors="replace").decode()
        return Entry(round(self._clock.now(), 6), identity, user, *thread, kind.value, shown)

    def pages_for(self, entries: Iterable[Entry]) -> dict[str, object]:
        """The records that would store these entries, by key."""
        by_day: dict[str, list[Entry]] = {}
        for entry in entries:
            by_day.setdefault(day(entry.at), []).append(entry)
        pages = {date: _page(found) for date, found in by_day.items()}
        return {self._pages.new_key(date, page): page for date, page in pages.items()}

    def read(self, since: float = 0, user: str = "", channel: str = "") -> Iterator[Entry]:
        """Oldest first. Only a few days' entries are in memory at a time."""

        def is_wanted(label: str) -> bool:
            its_user, _, its_channel = label.partition(" ")
            return user in ("", its_user) and channel in ("", its_channel)

        seen: set[str] = set()
        for pages in self._pages.read(day(since)):
            yield from (each for each in _entries(pages, seen, is_wanted) if each.at >= since)

    def users_and_channels(self, since: float) -> tuple[set[str], set[str]]:
        """Those that have entries on the day of `since`, or later."""
        days = self._pages.read(day(since))
        labels = {label for pages in days for page in pages for label in page}
        pairs = [label.split(" ") for label in labels]
        return {user for user, _ in pairs}, {channel for _, channel in pairs}

    def upkeep(self, kept_since: float) -> Iterator[Callable[[], None]]:
        return self._pages.upkeep(day(kept_since))


def _page(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    page: dict[str, list[Entry]] = {}
    for entry in entries:
        page.setdefault(f"{entry.user} {entry.channel}", []).append(entry)
    return page


def _merge(pages: list[_Page]) -> dict[str, list[Entry]]:
    return _page(_entries(pages, set(), lambda label: True))


def _entries(
    pages: list[_Page], seen: set[str], is_wanted: Callable[[str], bool]
) -> Iterator[Entry]:
    """Oldest first, without those whose ids are in `seen`, to which the rest are added."""
    lists = (raw for page in pages for label, raw in page.items() if is_wanted(label))
    found = [entry for raw in lists for entry in _decode_entries(raw)]
    for entry in sorted(found, key=attrgetter("at")):
        if entry.id not in seen:
            seen.add(entry.id)
            yield entry
