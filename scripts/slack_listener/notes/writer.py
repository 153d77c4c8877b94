"""Writing a request, or a change to earlier messages, as the agent reads it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from slack_listener import quoting
from slack_listener.agent.interface import Note
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.notes import wording
from slack_listener.notes.attachments import Attachments
from slack_listener.notes.surroundings import Surroundings
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message, is_direct
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request


@dataclass
class NoteWriter:
    """It changes no record."""

    leased: LeasedThread
    slack: Workspace
    surroundings: Surroundings
    attachments: Attachments
    clock: Clock
    mask: Callable[[str], str]

    def request(self, request: Request, before: Sequence[Message], *, is_opening: bool) -> Note:
        """`before` is what led up to it in its thread."""
        message = request.message
        direct = self.surroundings.in_direct_messages(message) if is_opening else []
        recent = self.surroundings.in_channel() if is_opening and not direct else []
        names = self.slack.names_in([message, *before[:1], *before[::-1], *direct, *recent[::-1]])
        parts = []
        if is_opening and self.leased.thread.is_rebuilt:
            parts.append(wording.REBUILT)
            parts += [wording.RESTARTED] if self.leased.turn.interrupted else []
        parts += self._context(wording.IN_DIRECT_MESSAGES, direct, names)
        parts += self._context(wording.IN_CHANNEL, recent, names)
        parts += self._context(wording.IN_THREAD, before, names)
        lines, images = self.attachments.attach(request, [*direct, *before], names, self.mask)
        lines += [wording.IMAGES] if images else []
        said = quoting.said(replace(message, attached=""), names)
        zone = self._time_zone(message.user)
        asked = wording.request(said, message.author, self._where(), zone, self.clock.now())
        text = "\n\n".join([*parts, *lines, *self._shown_with(message, names), asked])
        return Note(request.id, self.mask(text), tuple(images))

    def correction(
        self, note_id: str, changed: Sequence[Message], requests: Collection[str]
    ) -> Note:
        """Only the messages whose `ts` is in `requests` may instruct the agent."""
        names = self.slack.names_in(changed)
        others = [each for each in changed if each.ts not in requests]
        parts = [wording.CHANGED]
        parts += self._context(wording.EDITED, [each for each in others if not each.deleted], names)
        gone = [each.ts for each in others if each.deleted]
        parts += [wording.deleted(gone)] if gone else []
        for message in (each for each in changed if each.ts in requests):
            if message.deleted:
                parts.append(wording.deleted_request(message.ts))
            else:
                said = quoting.said(replace(message, attached=""), names)
                parts += [*self._shown_with(message, names), wording.edited_request(said)]
        parts += [wording.files_now(each) for each in changed if each.files and not each.deleted]
        return Note(note_id, self.mask("\n\n".join(parts)))

    def _time_zone(self, user: str) -> ZoneInfo | None:
        with suppress(Refused, Unavailable):
            return self.slack.directory.time_zone(user)
        return None

    def _where(self) -> str:
        channel = self.leased.key.channel
        if is_direct(channel):
            return f"a direct message ({channel})"
        with suppress(Refused, Unavailable):
            found = self.slack.directory.channel(channel)
            name = "a group direct message" if found.is_group_dm else f"#{found.name}"
            return f"{name} ({channel})"
        return channel

    def _shown_with(self, request: Message, names: Mapping[str, str]) -> list[str]:
        """Alerts and previews carry words that the asker did not write."""
        shown = [replace(request, text="")] if request.attached else []
        return self._context(wording.WITH_REQUEST, shown, names, quoting.CONTEXT_CHARACTERS)

    def _context(
        self,
        title: str,
        messages: Sequence[Message],
        names: Mapping[str, str],
        limit: int = quoting.MESSAGE_CHARACTERS,
    ) -> list[str]:
        """The messages quoted, and then where to find the whole of each one that was cut."""
        if not messages:
            return []
        # A secret is masked first, because it would not be recognised once it is cut or quoted.
        unmasked = (quoting.said(each, names) for each in messages)
        said = [each._replace(text=self.mask(each.text)) for each in unmasked]
        parts = [quoting.context(title, said, limit)]
        for each in quoting.fitting(said, limit):
            if len(each.text) > limit:
                with suppress(Unavailable):
                    parts.append(wording.saved_whole(each.ts, self.attachments.save(each)))
        return parts
