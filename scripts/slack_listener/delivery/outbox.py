"""The folder in which the agent leaves files for the thread."""

import os
import stat
from pathlib import Path

from slack_listener.agent.interface import FILES_PER_TURN
from slack_listener.redaction import MASK
from slack_listener.threads import wording
from slack_listener.threads.leased import Desk
from slack_listener.threads.thread import Delivery, Post, Upload


def gather(desk: Desk, request_id: str) -> list[Delivery]:
    """Take the agent's outbox out of its reach, and list what is to be sent."""
    assert desk.thread.conversation
    taken = desk.folder.sending / request_id
    desk.folder.sending.mkdir(parents=True, exist_ok=True)
    desk.services.backend.collect(desk.key, desk.thread.conversation, taken)
    uploads: list[Delivery] = []
    left_out = []
    # `walk` follows no link, and lists one to a folder among the files.
    for path in sorted(parent / name for parent, _, names in taken.walk() for name in names):
        if problem := _problem(desk, path, len(uploads)):
            left_out.append((path.name, problem))
        else:
            relative = str(path.relative_to(desk.folder.root))
            uploads.append(Upload(f"{request_id}:file{len(uploads)}", relative))
    if left_out:
        text = desk.voice.quote(wording.files_left_out(left_out))
        uploads.append(Post(f"{request_id}:unsent", text))
    return uploads if desk.voice.posts else []


def read(desk: Desk, upload: Upload) -> bytes:
    content = (desk.folder.root / upload.path).read_bytes()
    for secret in desk.services.mask.known:
        content = content.replace(secret.encode(), MASK.encode())
    return content


def _problem(desk: Desk, path: Path, accepted: int) -> str:
    files = desk.services.slack.files
    if not path.name.isprintable() or not str(path).isprintable():
        return "its name is not text"
    if not os.access(path.parent, os.X_OK) or not stat.S_ISREG((found := path.lstat()).st_mode):
        return "it is a link or a special file"
    if found.st_size > files.limit_bytes:
        return files.too_large
    if not found.st_size:
        return "it is empty"
    return f"a turn sends at most {FILES_PER_TURN} files" if accepted >= FILES_PER_TURN else ""
