"""How many turns each person or bot has started lately: a key for each, counted by listing."""

from slack_listener.state.records import Records
from slack_listener.threads.request import Request
from slack_listener.times import HOUR_SECONDS, hour, timestamp


class Rates:
    def __init__(self, records: Records) -> None:
        self._records = records

    def note_early(self, request: Request) -> None:
        """Claims are made in order and turns are not, so a burst is noted as it is claimed."""
        self._records.put(_key(request), None)

    def note_turn(self, request: Request) -> int:
        """Returns the turn's place among its author's in the hour up to it."""
        author, until = request.message.author, request.made_at
        since = until - HOUR_SECONDS
        prefixes = tuple(f"rate:{hour(at)}:{author}:" for at in (since, until))
        keys = {key for key in self._records.keys("rate:") if key.startswith(prefixes)}
        if _key(request) not in keys:
            self._records.put(_key(request), None)
        others = keys - {_key(request)}
        return 1 + sum(since < float(key.split(":")[3]) <= until for key in others)

    def drop_turn(self, request: Request) -> None:
        self._records.delete(_key(request))

    def note_refusal(self, request: Request) -> bool:
        """Returns whether it is its author's first in that hour of the clock."""
        key = f"rate:{hour(request.made_at)}:refused:{request.message.author}"
        return self._records.is_first(key, request.id)


def _key(request: Request) -> str:
    at, message = request.made_at, request.message
    return f"rate:{hour(at)}:{message.author}:{timestamp(at)}:{message.channel}"
