"""How many turns each person or bot has started lately: a key for each, counted by listing."""

from slack_listener.slack.message import Message
from slack_listener.state.records import Records
from slack_listener.times import HOUR_SECONDS, hour


class Rates:
    def __init__(self, records: Records) -> None:
        self._records = records

    def note(self, message: Message) -> None:
        self._records.put(_key(message), None)

    def count(self, message: Message) -> int:
        """Note a turn, and return its place among its author's in the hour up to it."""
        since = message.at - HOUR_SECONDS
        prefixes = tuple(f"rate:{hour(at)}:{message.author}:" for at in (since, message.at))
        keys = {key for key in self._records.keys("rate:") if key.startswith(prefixes)}
        if _key(message) not in keys:
            self.note(message)
            keys.add(_key(message))
        return sum(since < float(key.split(":")[3]) <= message.at for key in keys)

    def discount(self, message: Message) -> None:
        self._records.delete(_key(message))

    def is_first_refusal(self, message: Message) -> bool:
        """Whether it is the first of its author's to be refused in that hour of the clock."""
        key = f"rate:{hour(message.at)}:refused:{message.author}"
        return self._records.is_first(key, message.ts)


def _key(message: Message) -> str:
    return f"rate:{hour(message.at)}:{message.author}:{message.ts}:{message.channel}"
