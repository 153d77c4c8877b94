"""What a channel's memory holds, and how it may change. Its types are stored."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from slack_listener.slack.message import Standing
from slack_listener.threads.request import Origin, Request

NOTE_CHARACTERS = 500
TOTAL_CHARACTERS = 8_000
NOTES = 50
AGENT_CHANGES_PER_TURN = 5  # Text that misleads the agent cannot then empty or fill the memory.
CHANGES_KEPT = 200

_JOINERS = "\u200c\u200d"  # Some scripts and emoji cannot be written without these.


class Declined(Exception):
    """Nothing was changed. The message says why, to a person or to the agent."""


class Author(NamedTuple):
    """Who makes a change, and on which request."""

    user: str  # For the agent, this person began its turn.
    name: str  # For the agent, it names everyone who asked in its turn.
    request: str  # For the agent, this is the first request of its turn.
    at: float
    is_agent: bool


class MemoryNote(Struct, frozen=True, omit_defaults=True):
    number: int
    text: str
    user: str
    name: str
    at: float
    by_agent: bool = False


class Change(Struct, frozen=True, omit_defaults=True):
    """It holds no text, so that a forgotten note leaves none behind."""

    version: int
    number: int
    user: str
    request: str
    at: float
    by_agent: bool = False
    is_removal: bool = False


class Memory(Struct, frozen=True, omit_defaults=True):
    version: int = 0  # It counts the changes.
    last_number: int = 0  # A number is never given twice.
    notes: tuple[MemoryNote, ...] = ()
    changes: tuple[Change, ...] = ()  # These are the latest, oldest first.

    def note(self, number: int) -> MemoryNote | None:
        return next((each for each in self.notes if each.number == number), None)

    def changes_for(self, request: str) -> list[Change]:
        return [each for each in self.changes if each.request == request]


def may_write(request: Request, standing: Standing) -> bool:
    """Only what a full member typed counts. In any other request the words are not theirs."""
    is_typed = request.origin is Origin.MESSAGE and not request.message.bot_id
    return is_typed and standing is Standing.MEMBER


def note_text(raw: str, mask: Callable[[str], str]) -> str:
    """One line with nothing hidden in it, so that people see all that the agent will."""
    visible = "".join(each for each in raw if each.isspace() or not _is_hidden(each))
    text = " ".join(visible.split())
    if not text:
        raise Declined("A note needs some text.")
    if len(text) > NOTE_CHARACTERS:
        raise Declined(
            f"A note may have {NOTE_CHARACTERS} characters, and that one has {len(text):,}."
        )
    if mask(raw) != raw or mask(text) != text:
        raise Declined("That seems to hold a secret, so I have not kept it.")
    return text


def remember(memory: Memory, text: str, author: Author) -> Memory:
    """A full memory declines, as dropping an old note unasked would lose it."""
    for note in memory.notes:
        if note.text.casefold() == text.casefold():
            raise Declined(f"That is already note {note.number}.")
    characters = len(text) + sum(len(each.text) for each in memory.notes)
    if len(memory.notes) >= NOTES or characters > TOTAL_CHARACTERS:
        raise Declined(
            f"The memory here is full: it holds {NOTES} notes, or {TOTAL_CHARACTERS:,} characters. "
            "`!memory` lists them, and `!forget N` makes room."
        )
    number = memory.last_number + 1
    note = MemoryNote(number, text, author.user, author.name, author.at, author.is_agent)
    added = replace(memory, last_number=number, notes=(*memory.notes, note))
    return _with_change(added, number, author, is_removal=False)


def forget(memory: Memory, number: int, author: Author) -> Memory:
    if memory.note(number) is None:
        raise Declined(f"There is no note {number} here. `!memory` lists the notes.")
    kept = tuple(each for each in memory.notes if each.number != number)
    return _with_change(replace(memory, notes=kept), number, author, is_removal=True)


def _with_change(memory: Memory, number: int, author: Author, *, is_removal: bool) -> Memory:
    if len(memory.changes_for(author.request)) >= AGENT_CHANGES_PER_TURN:
        raise Declined(f"One turn may make only {AGENT_CHANGES_PER_TURN} changes to the memory.")
    version = memory.version + 1
    change = Change(
        version, number, author.user, author.request, author.at, author.is_agent, is_removal
    )
    return replace(memory, version=version, changes=(*memory.changes, change)[-CHANGES_KEPT:])


def _is_hidden(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Co")
    # A run of these selectors shows as nothing, and can spell out any text.
    is_selector = "\U000e0100" <= character <= "\U000e01ef"
    return (is_control or is_selector) and character not in _JOINERS
