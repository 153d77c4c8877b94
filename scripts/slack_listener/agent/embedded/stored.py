"""Reading a thread's conversations from their files. It takes no lock, so a turn may be running."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from slack_listener.agent.entries import UNREADABLE, Entry
from slack_listener.agent.folders import ThreadFolder

ENTRY_LIMIT_BYTES = 64_000_000
_EVENT_FILE = re.compile(r"event-(\d{1,12})-.*\.json")


def entries(folder: ThreadFolder) -> Iterator[Entry]:
    """The events of all its conversations, those that were given up included, oldest first."""
    found = (_event_files(each) for each in folder.conversations.resolve().glob("*/events"))
    for files in sorted(filter(None, found), key=lambda files: _read(files[0]).timestamp):
        yield from map(_read, files)


def _event_files(events: Path) -> list[Path]:
    names = ((_EVENT_FILE.fullmatch(each.name), each) for each in events.glob("event-*"))
    return [file for _, file in sorted((int(name[1]), file) for name, file in names if name)]


def _read(file: Path) -> Entry:
    try:
        # In format 1 the agent's commands could write here, and leave a link or a special file.
        if file.resolve() != file or not file.is_file():
            return Entry(file.name, UNREADABLE)
        with file.open("rb") as opened:
            return msgspec.json.decode(opened.read(ENTRY_LIMIT_BYTES), type=Entry)
    except OSError, ValueError, RuntimeError:
        return Entry(file.name, UNREADABLE)
