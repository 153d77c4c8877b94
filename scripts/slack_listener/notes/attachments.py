"""Fetching the files that go with a request, and saying whose each one is."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from slack_listener import quoting
from slack_listener.agent.folders import ThreadFolder, safe_name
from slack_listener.agent.interface import Backend
from slack_listener.clock import Clock
from slack_listener.errors import Unavailable
from slack_listener.notes import origins, wording
from slack_listener.slack import markup
from slack_listener.slack.files import FileRefused, Files
from slack_listener.slack.message import File, FileKind, Message
from slack_listener.threads.leased import LeasedThread
from slack_listener.threads.request import Request

FILES_PER_REQUEST = 10
DOWNLOAD_TRIES = 3
WAIT_SECONDS = 15  # A request waits this long for a transcript, or for a rate limit on its files.
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
IMAGE_LIMIT_BYTES = 3_750_000  # In base64 this is 5 MB, past which providers refuse an image.


@dataclass
class Attachments:
    leased: LeasedThread
    files: Files
    backend: Backend
    folder: ThreadFolder
    clock: Clock

    def attach(
        self,
        request: Request,
        before: Sequence[Message],
        names: Mapping[str, str],
        mask: Callable[[str], str],
    ) -> tuple[list[str], list[str]]:
        """A line for each file, the request's first and then the newest; and the images."""
        asked = request.message
        found = [
            (each, file)
            for each in (origins.as_written(request), *before[::-1])
            for file in each.files
        ]
        lines: list[str] = []
        images: list[str] = []
        for message, listed in found[:FILES_PER_REQUEST]:
            said = quoting.said(message, names, mask)
            origin = wording.file_origin(
                said.author, is_askers=message.author == asked.author, is_quoted=listed.is_quoted
            )
            # An earlier image may be the very thing that the model refused.
            may_show = message.ts == asked.ts or not self.leased.thread.is_rebuilt
            details, fetched = self._fetch_all(request, listed, origin, lines)
            if details:
                shown = said._replace(text=mask(markup.readable(details)))
                lines.append(quoting.context(wording.WITH_FILE, [shown]))
            for file, path in fetched:
                line = f"Attached file: {self._hand_over(path)}"
                if may_show and _can_be_shown(file, path):
                    encoded = base64.b64encode(path.read_bytes()).decode()
                    images.append(f"data:{file.mimetype};base64,{encoded}")
                    line += f" (image {len(images)})"
                lines.append(line + origin)
        if len(found) > FILES_PER_REQUEST:
            lines.append(f"Only {FILES_PER_REQUEST} of the {len(found)} files were fetched.")
        return lines, images

    def save(self, said: quoting.Said) -> str:
        """Save a message that is too long to quote, and return its path as the agent sees it."""
        self.folder.create()
        path = self.folder.attachments / f"message-{safe_name(said.ts)}.txt"
        path.write_text(said.text, encoding="utf-8")
        return self._hand_over(path)

    def _hand_over(self, path: Path) -> str:
        thread = self.leased.thread
        assert thread.conversation
        return self.backend.attach(thread.key, thread.conversation, path)

    def _fetch_all(
        self, request: Request, listed: File, origin: str, lines: list[str]
    ) -> tuple[str, list[tuple[File, Path]]]:
        """The words shown with a listed file, and the saved files that it stands for."""
        details, fetched = "", []
        with self._reporting(request, listed, origin, lines):
            files, details = self.files.resolve(listed)
            for file in files:
                with self._reporting(request, file, origin, lines):
                    fetched.append((file, self._fetch(file)))
        return details, fetched

    def _fetch(self, file: File) -> Path:
        path = self.folder.attachments / f"{safe_name(file.id)}-{safe_name(file.name)}"
        # A canvas or a snippet keeps its id when it is edited, and may keep its size.
        is_editable = file.kind is FileKind.DOCUMENT or file.mimetype.startswith("text/")
        if is_editable or not path.exists() or path.stat().st_size != file.size:
            self.folder.create()
            self.files.download(file, path)
        return path

    @contextmanager
    def _reporting(
        self, request: Request, file: File, origin: str, lines: list[str]
    ) -> Iterator[None]:
        """Add a line that says why a file could not be had, unless it is worth another try."""
        try:
            yield
        except (FileRefused, Unavailable) as why:
            if isinstance(why, Unavailable) and self._is_worth_waiting(request, why):
                raise
            name = quoting.quote(file.name)
            lines.append(f"The attached file {name}{origin} could not be fetched: {why}.")

    def _is_worth_waiting(self, request: Request, fault: Unavailable) -> bool:
        """Only plain faults before the agent's start are counted, so time bounds the others."""
        turn = self.leased.turn
        waited_seconds = abs(self.clock.now() - max(turn.started_at, request.claimed_at))
        is_counted = not (fault.retry_seconds or turn.sessions)
        is_soon = waited_seconds + (fault.retry_seconds or 0) < WAIT_SECONDS
        return turn.stalls < DOWNLOAD_TRIES and (is_counted or is_soon)


def _can_be_shown(file: File, path: Path) -> bool:
    return file.mimetype in IMAGE_TYPES and path.stat().st_size <= IMAGE_LIMIT_BYTES
