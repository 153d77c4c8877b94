"""The files that go to a thread: those that the agent left, and an answer too long to post."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from slack_listener.agent import folders
from slack_listener.agent.folders import Listed, ThreadFolder
from slack_listener.agent.interface import FILES_PER_TURN
from slack_listener.delivery.splitting import split
from slack_listener.delivery.style import ReplyStyle
from slack_listener.redaction import MASK, Mask
from slack_listener.slack import markup
from slack_listener.slack.workspace import Workspace
from slack_listener.threads import markers
from slack_listener.threads.thread import Delivery, Post, Upload

MOST_POSTS = 5
OPENING_BYTES = 3000
NAMES_SHOWN = 10
ANSWER_FILE = "answer.md"
REST_IN_FILE = f"_The whole answer is in `{ANSWER_FILE}`, below._"


class Outbox:
    def __init__(
        self, folder: ThreadFolder, slack: Workspace, style: ReplyStyle, mask: Mask
    ) -> None:
        self._folder = folder
        self._slack = slack
        self._style = style
        self._mask = mask

    def place_for(self, request_id: str) -> Path:
        """Where the agent's outbox is to be moved, which is out of the agent's reach."""
        self._folder.sending.mkdir(parents=True, exist_ok=True)
        return self._folder.sending / request_id

    def keep(self, request_id: str, files: Mapping[str, bytes]) -> None:
        """Put files of the listener's own in `place_for`, in place of any from an earlier try."""
        place = self.place_for(request_id)
        folders.remove(place)
        place.mkdir()
        for name, content in files.items():
            (place / name).write_bytes(content)

    def gather(self, request_id: str) -> list[Delivery]:
        """What is to be sent of the files in `place_for`."""
        uploads: list[Delivery] = []
        left_out = []
        listing = folders.list_files(self.place_for(request_id))
        for file in listing.files:
            problem = self._problem(file, len(uploads))
            if problem:
                left_out.append((file.path.name, problem))
            else:
                marker = markers.about(request_id, f"file{len(uploads)}")
                uploads.append(self._upload(marker, file.path))
        if not listing.is_complete:
            left_out.insert(0, ("outbox", "part of it is too deep or too full to look through"))
        if left_out:
            uploads.append(self._notice(markers.about(request_id, "unsent"), left_out))
        return uploads if self._style.posts else []

    def shorten(self, request_id: str, answer: str) -> tuple[str, list[Delivery]]:
        """The text to post for the model's answer. A long one is its opening, and a file."""
        quoted, content = self._style.quote(answer), self._mask(answer).encode()
        may_upload = self._style.posts and self._slack.directory.me.may("files:write")
        is_uploadable = may_upload and len(content) <= self._slack.files.limit_bytes
        if len(split(quoted)) <= MOST_POSTS or not is_uploadable:
            return quoted, []
        self.keep(f"{request_id}-answer", {ANSWER_FILE: content})
        path = self.place_for(f"{request_id}-answer") / ANSWER_FILE
        opening = split(quoted, OPENING_BYTES)[0]
        upload = self._upload(markers.about(request_id, "whole"), path)
        return f"{opening}\n\n{REST_IN_FILE}", [upload]

    def read(self, upload: Upload) -> bytes:
        # Through a hard link, the agent can make the file grow after it was listed.
        with (self._folder.root / upload.path).open("rb") as file:
            content = file.read(self._slack.files.limit_bytes)
        for secret in self._mask.known:
            content = content.replace(secret.encode(), MASK.encode())
        return content

    def not_sent(self, upload: Upload, why: str) -> Post:
        return self._notice(upload.marker, [(PurePath(upload.path).name, why)])

    def _upload(self, marker: str, path: Path) -> Upload:
        return Upload(marker, str(path.relative_to(self._folder.root)))

    def _notice(self, marker: str, reasons: Sequence[tuple[str, str]]) -> Post:
        lines = [
            f"- {markup.code(markup.spelled_out(name, but=''))}: {why}"
            for name, why in reasons[:NAMES_SHOWN]
        ]
        more = [f"- and {len(reasons) - NAMES_SHOWN} more"] if len(reasons) > NAMES_SHOWN else []
        return Post(marker, self._style.quote("\n".join(["Not sent:", *lines, *more])))

    def _problem(self, file: Listed, accepted: int) -> str:
        files = self._slack.files
        if not str(file.path).isprintable():
            return "its name is not text"
        if file.size is None:
            return "it is a link or a special file"
        if file.size > files.limit_bytes:
            return files.too_large
        if not file.size:
            return "it is empty"
        return f"a turn sends at most {FILES_PER_TURN} files" if accepted >= FILES_PER_TURN else ""
