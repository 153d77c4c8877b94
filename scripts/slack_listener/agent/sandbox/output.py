"""Turning what a program wrote into text of bounded size for the model."""

import re

SHOWN_CHARACTERS = 28_000  # With its notes, a result stays under the SDK's limit of 30,000.
KEPT_BYTES = 1_000_000  # This much is kept of each end of a command's output.

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|[\]P^_][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[ -/]?[0-~])"
)
_CONTROL = re.compile(r"[^\n\x08]\x08|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class Buffer:
    """Keeps the start and the end of a stream."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        room = KEPT_BYTES - len(self._start)
        self._start += chunk[:room]
        self._end += chunk[room:]
        excess = max(0, len(self._end) - KEPT_BYTES)
        del self._end[:excess]
        self._dropped += excess

    def __bytes__(self) -> bytes:
        gap = f"\n[{self._dropped:,} bytes were not kept]\n".encode() if self._dropped else b""
        return bytes(self._start + gap + self._end)


def plain(written: bytes) -> str:
    """The text that a terminal would be left showing, without its colours and progress bars."""
    text = _CONTROL.sub("", _ESCAPE.sub("", written.decode(errors="replace")))
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


def clipped(text: str, advice: str, limit: int = SHOWN_CHARACTERS) -> str:
    """The start and the end. Cuts fall between words, as half a secret could not be masked."""
    if len(text) <= limit:
        return text
    start, end = text[: limit // 2], text[-(limit // 2) :]
    start = start[: len(start) - _word_length(start[::-1])]
    end = end[_word_length(end) :]
    left_out = len(text) - len(start) - len(end)
    return f"{start.rstrip()}\n[{left_out:,} characters are left out. {advice}]\n{end.lstrip()}"


def _word_length(text: str) -> int:
    word = re.match(r"\S{0,500}", text)
    return word.end() if word else 0
