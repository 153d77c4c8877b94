"""Writing a request, or a change to earlier messages, as the agent reads it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from slack_listener import quoting
from slack_listener.agent.interface import Note
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.memory import wording as memory_wording
from slack_listener.memory.rules import Memory
from slack_listener.notes import origins, wording
from slack_listener.notes.attachments import Attachments
from slack_listener.notes.links import Links
from slack_listener.notes.surroundings import Surroundings
from slack_listener.quoting import Bounds
from slack_listener.slack.client import Refused
from slack_listener.slack.message import Message, is_direct
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request

_ONE_MESSAGE = Bounds(message_characters=quoting.CONTEXT_CHARACTERS)


@dataclass
class NoteWriter:
    """It only reads, so a note may be written again after a fault."""

    leased: LeasedThread
    slack: Workspace
    surroundings: Surroundings
    attachments: Attachments
    clock: Clock
    mask: Callable[[str], str]
    read_memory: Callable[[], Memory]

    def request(self, request: Request, before: Sequence[Message], told_until: float) -> Note:
        """`before` is what led up to it in its thread. In a new conversation, `told_until` is 0."""
        message, written = request.message, origins.as_written(request)
        parts = [] if told_until else self._about_rebuilding()
        parts += memory_wording.news_for_agent(self.read_memory(), told_until, self.mask)
        direct = [] if told_until else self.surroundings.in_direct_messages(message)
        names = self.slack.names_in([message, written, *before[:1], *before[::-1], *direct])
        parts += self._context(wording.IN_DIRECT_MESSAGES, direct, names)
        parts += [] if told_until or direct else self._in_channel(request)
        parts += self._context(wording.IN_THREAD, before, names)
        parts += self._linked(request)
        lines, images = self.attachments.attach(request, [*direct, *before], names, self.mask)
        parts += [*lines, wording.IMAGES] if images else lines
        if origins.is_reaction(request):
            parts += self._context(wording.REACTED_TO, [written], names, _ONE_MESSAGE)
        elif not request.scheduled:
            parts += self._shown_with(message, names)
        said = self._own_words(message, names)
        zone = self._time_zone(message.user)
        parts.append(wording.request(request, said, self._where(), zone, self.clock.now()))
        return Note(request.id, self.mask("\n\n".join(parts)), tuple(images))

    def correction(
        self, note_id: str, changed: Sequence[Message], requests: Mapping[str, Request]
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
                said = self._own_words(message, names)
                parts += self._linked(origins.edited(requests[message.ts], message))
                parts += [*self._shown_with(message, names), wording.edited_request(said)]
        parts += [wording.files_now(each) for each in changed if each.files and not each.deleted]
        return Note(note_id, self.mask("\n\n".join(parts)))

    def _about_rebuilding(self) -> list[str]:
        if not self.leased.thread.is_rebuilt:
            return []
        return [wording.REBUILT, *([wording.RESTARTED] if self.leased.turn.interrupted else [])]

    def _in_channel(self, request: Request) -> list[str]:
        scheduled, found = request.scheduled, None
        if scheduled and scheduled.is_recurring:
            title = wording.in_channel_since(scheduled.since)
            found = self.surroundings.in_channel_since(scheduled.since)
            if found == []:
                return [f"{title}: nothing."]
        if found is None:
            title, found = wording.IN_CHANNEL, self.surroundings.in_channel()
        return self._context(title, found, self.slack.names_in(found[::-1]))

    def _linked(self, request: Request) -> list[str]:
        """The linked threads share the room of one context."""
        found, parts = Links(self.slack).read(request), []
        room = quoting.CONTEXT_CHARACTERS // max(1, sum(not each.why_not for each in found))
        for link, thread, why_not, is_whole in found:
            if why_not:
                parts.append(wording.link_not_read(link, why_not))
                continue
            linked = [each for each in thread if each.ts == link.ts]
            names = self.slack.names_in([*linked, *thread])
            bounds = Bounds(room // 4, room, focus=link.ts)
            parts += self._context(wording.linked(link, is_whole=is_whole), thread, names, bounds)
            parts += [wording.linked_files(each) for each in linked if each.files]
        return parts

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

    def _own_words(self, request: Message, names: Mapping[str, str]) -> quoting.Said:
        return quoting.said(replace(request, attached=""), names, self.mask)

    def _shown_with(self, request: Message, names: Mapping[str, str]) -> list[str]:
        """Alerts and previews carry words that the asker did not write."""
        shown = [replace(request, text="")] if request.attached else []
        return self._context(wording.WITH_REQUEST, shown, names, _ONE_MESSAGE)

    def _context(
        self,
        title: str,
        messages: Sequence[Message],
        names: Mapping[str, str],
        bounds: Bounds = quoting.USUAL_BOUNDS,
    ) -> list[str]:
        """The messages quoted, and then where to find the whole of each one that was cut."""
        if not messages:
            return []
        said = [quoting.said(each, names, self.mask) for each in messages]
        parts = [quoting.context(title, said, bounds)]
        for each in quoting.fitting(said, bounds):
            if len(each.text) > bounds.message_characters:
                with suppress(Unavailable):
                    parts.append(wording.saved_whole(each.ts, self.attachments.save(each)))
        return parts
