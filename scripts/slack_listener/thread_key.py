"""The name of a Slack thread, which every part of the listener shares."""

from typing import NamedTuple


class ThreadKey(NamedTuple):
    channel: str
    ts: str

    @classmethod
    def parse(cls, text: str) -> ThreadKey:
        """Read a key from its text. Any parts after its own two are ignored."""
        return cls(*text.split(":")[:2])

    def __str__(self) -> str:
        return f"{self.channel}:{self.ts}"
