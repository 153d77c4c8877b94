"""Writing each request as the agent reads it, with its context and its files."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from slack_listener import quoting
from slack_listener.agent.folders import ThreadFolder, safe_name
from slack_listener.agent.interface import Backend, Note
from slack_listener.errors import Unavailable
from slack_listener.settings import Settings
from slack_listener.slack.client import Refused
from slack_listener.slack.files import FileRefused
from slack_listener.slack.message import File, Message, is_direct
from slack_listener.slack.workspace import Workspace
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request
from slack_listener.turn import prompt

FILES_PER_REQUEST = 10
DOWNLOAD_TRIES = 3
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
IMAGE_LIMIT_BYTES = 3_750_000  # Five million in base64, which is where providers refuse.


class NoteWriter:
    def __init__(
        self,
        leased: LeasedThread,
        slack: Workspace,
        backend: Backend,
        folder: ThreadFolder,
        settings: Settings,
        mask: Callable[[str], str],
    ) -> None:
        self._leased = leased
        self._slack = slack
        self._backend = backend
        self._folder = folder
        self._settings = settings
        self._mask = mask

    def write(self, requests: Sequence[Request], told_until: float) -> list[Note]:
        """The agent has been given the thread up to `told_until`. This changes no record."""
        around = self._thread_messages(requests, told_until) if requests else []
        notes = []
        for request in requests:
            before = [each for each in around if told_until < each.at < request.at]
            notes.append(self._note(request, before, is_opening=not told_until))
            told_until = max(told_until, request.at)
        return notes

    def _thread_messages(self, requests: Sequence[Request], told_until: float) -> list[Message]:
        """What was said in the thread that the conversation lacks."""
        me = self._slack.directory.me
        is_rebuilding = self._leased.thread.is_rebuilt and not told_until
        if not (requests[-1].message.is_reply and (self._settings.thread_context or is_rebuilding)):
            return []
        try:
            found = self._slack.reader.thread(self._leased.key, told_until)
        except Refused:
            return []
        handled = {each.request for each in self._leased.thread.outcomes}

        def belongs(message: Message) -> bool:
            if (
                message.housekeeping
                or message.ts in self._leased.turn.requests
                or message.text[:1] == "!"
            ):
                return False
            if me.wrote(message):
                return not message.is_reply or (is_rebuilding and message.marker[:1].isdigit())
            return self._settings.thread_context or message.ts in handled

        return list(filter(belongs, found))

    def _note(self, request: Request, before: list[Message], is_opening: bool) -> Note:
        message = request.message
        recent = self._channel_messages() if is_opening else []
        names = self._slack.names_in([message, *before[:1], *before[::-1], *recent[::-1]])
        parts = []
        if is_opening and self._leased.thread.is_rebuilt:
            parts.append(prompt.REBUILT)
            parts += [prompt.RESTARTED] if self._leased.turn.interrupted else []
        for title, messages in (("Earlier in the channel", recent), ("In this thread", before)):
            if messages:
                parts.append(
                    quoting.context(title, [quoting.said(each, names) for each in messages])
                )
        files = [file for each in (message, *before[::-1]) for file in each.files]
        # An earlier image may be the very thing that the model refused.
        shown = message.files if self._leased.thread.is_rebuilt else files
        images: list[str] = []
        parts += self._attach(files, shown, images)
        if message.attached:  # Alerts and previews carry words that the asker did not write.
            extra = quoting.said(replace(message, text=""), names)
            parts.append(quoting.context("Shown with the request", [extra]))
        said = quoting.said(replace(message, attached=""), names)
        text = prompt.request_text(said, self._where(), parts)
        return Note(request.id, self._mask(text), tuple(images))

    def _channel_messages(self) -> list[Message]:
        if count := self._settings.channel_recent:
            with suppress(Refused):
                page = next(
                    self._slack.reader.history_pages(
                        self._leased.key.channel, 0, self._leased.key.ts, count
                    )
                )
                return [each for each in page.messages if not each.housekeeping]
        return []

    def _where(self) -> str:
        channel = self._leased.key.channel
        if is_direct(channel):
            return "a direct message"
        with suppress(Refused, Unavailable):
            return f"#{self._slack.directory.channel(channel).name} ({channel})"
        return channel

    def _attach(self, files: list[File], shown: Sequence[File], images: list[str]) -> Iterator[str]:
        assert self._leased.thread.conversation
        for file in files[:FILES_PER_REQUEST]:
            path = self._folder.attachments / f"{safe_name(file.id)}-{safe_name(file.name)}"
            try:
                if not path.exists():
                    self._folder.create()
                    self._slack.files.download(file, path)
            except (FileRefused, Unavailable) as why:
                if isinstance(why, Unavailable) and self._leased.turn.stalls < DOWNLOAD_TRIES:
                    raise
                yield f"The attached file {quoting.quote(file.name)} could not be fetched: {why}."
                continue
            seen_at = self._backend.attach(self._leased.key, self._leased.thread.conversation, path)
            yield f"Attached file: {seen_at}"
            is_image = file in shown and file.mimetype in IMAGE_TYPES
            if is_image and path.stat().st_size <= IMAGE_LIMIT_BYTES:
                encoded = base64.b64encode(path.read_bytes()).decode()
                images.append(f"data:{file.mimetype};base64,{encoded}")
        if len(files) > FILES_PER_REQUEST:
            yield f"Only {FILES_PER_REQUEST} of the {len(files)} files were fetched."
