"""The `file_editor` tool. It works on text here, and reaches files only through the sandbox."""

import base64
import re
from collections import deque
from collections.abc import Sequence

from msgspec import Struct

from slack_listener.agent.sandbox import files, output
from slack_listener.agent.sandbox.instance import Instance

COMMANDS = ("view", "create", "str_replace", "insert", "undo_edit")
FILE_BYTES = 10_000_000
IMAGE_BYTES = 3_750_000  # Encoded, this is the 5 MB that the strictest provider takes.
UNDO_BYTES = 20_000_000
VIEW_CHARACTERS = 16_000
CONTEXT_LINES = 4

DESCRIPTION = """\
View, create and edit text files, and view images. `path` must be absolute.

* `view` shows a file with line numbers (only `view_range`, if given), a PNG, JPEG, GIF or WebP \
image, or two levels of a directory.
* `create` writes `file_text` to a file that does not exist yet.
* `str_replace` replaces `old_str` with `new_str`. `old_str` must match exactly one place in the \
file, white space included, so give it a few lines of context.
* `insert` adds `new_str` after line `insert_line`; 0 is the top of the file.
* `undo_edit` takes back the last edit of the file."""

_IMAGE_TYPES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


class EditResult(Struct, frozen=True):
    text: str
    is_error: bool = False
    image: str = ""  # A data URL.


class Edit(Struct, frozen=True):
    """The tool's arguments."""

    command: str
    path: str
    file_text: str | None = None
    old_str: str | None = None
    new_str: str | None = None
    insert_line: int | None = None
    view_range: Sequence[int] | None = None


class _Refused(Exception):
    pass


class Editor:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._earlier: deque[tuple[str, bytes]] = deque()  # Each is a path and its old content.

    def apply(self, edit: Edit) -> EditResult:
        try:
            if not edit.path.startswith("/") or "\0" in edit.path or len(edit.path) > 4096:
                raise _Refused(f"`path` must be an absolute path, such as {self._instance.work}/a.")
            return self._dispatch(edit)
        except (_Refused, OSError) as error:
            return EditResult(output.plain(str(error).encode(errors="replace")), is_error=True)

    def _dispatch(self, edit: Edit) -> EditResult:
        match edit.command:
            case "view":
                return self._view(edit.path, edit.view_range)
            case "create":
                text = _required(edit.file_text, "file_text")
                files.write(self._instance, edit.path, _encoded(text))
                return EditResult(f"File created successfully at: {edit.path}")
            case "str_replace" | "insert":
                return self._change(edit)
            case "undo_edit":
                return self._undo(edit.path)
        raise _Refused(f"`command` must be one of {', '.join(COMMANDS)}.")

    def _view(self, path: str, view_range: Sequence[int] | None) -> EditResult:
        try:
            content = files.read(self._instance, path, FILE_BYTES)
        except IsADirectoryError:
            names = "\n".join(files.listing(self._instance, path))
            shown = output.clipped(names, "View a directory further down.", VIEW_CHARACTERS)
            return EditResult(f"{path}, two levels deep and without hidden entries:\n{shown}")
        for kind, signature in _IMAGE_TYPES.items():
            if re.match(signature, content):
                return _image(path, kind, content)
        lines = _lines(_decoded(path, content))
        return EditResult(f"{path}:\n{_numbered(lines, *_bounds(view_range, len(lines)))}")

    def _change(self, edit: Edit) -> EditResult:
        before = files.read(self._instance, edit.path, FILE_BYTES)
        text = _decoded(edit.path, before)
        start, end, new = (_insertion if edit.command == "insert" else _replacement)(text, edit)
        changed = text[:start] + new + text[end:]
        files.replace(self._instance, edit.path, _encoded(changed))
        self._earlier.append((edit.path, before))
        while sum(len(content) for _, content in self._earlier) > UNDO_BYTES:
            self._earlier.popleft()
        first = text.count("\n", 0, start) + 1
        last = first + new.count("\n") + CONTEXT_LINES
        shown = _numbered(_lines(changed), max(1, first - CONTEXT_LINES), last)
        return EditResult(f"The file {edit.path} has been edited. That part now reads:\n{shown}")

    def _undo(self, path: str) -> EditResult:
        for position in reversed(range(len(self._earlier))):
            edited, content = self._earlier[position]
            if edited == path:
                files.replace(self._instance, path, content)
                del self._earlier[position]
                return EditResult(f"The last edit of {path} has been undone.")
        raise _Refused(f"No edit of {path} is remembered.")


def _replacement(text: str, edit: Edit) -> tuple[int, int, str]:
    """The span of the text that goes, and what takes its place."""
    old, new = _required(edit.old_str, "old_str"), edit.new_str or ""
    if not old or old == new:
        raise _Refused("`old_str` must not be empty, and must differ from `new_str`.")
    old = old if old in text else _with_line_ends_of(text, old)
    if old not in text and old.strip() and old.strip() in text:
        old, new = old.strip(), new.strip()
    start = text.find(old)
    if start < 0:
        raise _Refused(f"Nothing was replaced: `old_str` does not appear in {edit.path}.")
    second = text.find(old, start + 1)
    if second >= 0:
        lines = " and ".join(str(text.count("\n", 0, each) + 1) for each in (start, second))
        raise _Refused(f"Nothing was replaced: `old_str` is not unique. It is at lines {lines}.")
    return start, start + len(old), _with_line_ends_of(text, new)


def _insertion(text: str, edit: Edit) -> tuple[int, int, str]:
    after, new = _required(edit.insert_line, "insert_line"), _required(edit.new_str, "new_str")
    lines = _lines(text)
    if not 0 <= after <= len(lines):
        raise _Refused(f"`insert_line` must be from 0 to {len(lines)}.")
    position = sum(len(line) + 1 for line in lines[:after])
    opening = "\n" if position > len(text) else ""  # The last line had no end.
    position = min(position, len(text))
    return position, position, _with_line_ends_of(text, opening + new.removesuffix("\n") + "\n")


def _with_line_ends_of(text: str, new: str) -> str:
    uses_crlf = text.count("\r\n") * 2 > text.count("\n")
    return re.sub(r"\r?\n", "\r\n", new) if uses_crlf else new


def _bounds(view_range: Sequence[int] | None, count: int) -> tuple[int, int]:
    if not view_range:
        return 1, count
    first, last = view_range[0], count if view_range[-1] == -1 else view_range[-1]
    if len(view_range) != 2 or not 1 <= first <= min(last, count):
        raise _Refused(f"`view_range` must be [first, last], and the file has {count} lines.")
    return first, last


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _numbered(lines: Sequence[str], first: int, last: int) -> str:
    numbered = enumerate(lines[first - 1 : last], first)
    text = "\n".join(f"{number:6}\t{line.removesuffix('\r')}" for number, line in numbered)
    shown = output.clipped(text, "Use `view_range` to see them.", VIEW_CHARACTERS)
    return _encoded(shown).decode(errors="replace")


def _image(path: str, kind: str, content: bytes) -> EditResult:
    if len(content) > IMAGE_BYTES:
        raise _Refused(f"{path} is larger than {IMAGE_BYTES / 1e6:g} MB. View a smaller copy.")
    data = base64.b64encode(content).decode()
    return EditResult(f"The image {path}:", image=f"data:{kind};base64,{data}")


def _decoded(path: str, content: bytes) -> str:
    """Bytes that are not UTF-8 survive an edit unchanged."""
    if b"\0" in content:
        raise _Refused(f"{path} is a binary file. Use the terminal for it.")
    return content.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise _Refused("The text holds half of a surrogate pair, which is no character.") from None


def _required[T](value: T | None, name: str) -> T:
    if value is None:
        raise _Refused(f"This command needs `{name}`.")
    return value
