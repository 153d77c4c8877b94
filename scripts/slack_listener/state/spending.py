"""What turns cost, and who started them.

Many holders write these at once and no counter is atomic, so each fact is a key of its own with
the figures in its name. One listing then adds them up.

These names sort after `lease:`, so that they never lengthen the listings of an idle tick.
"""

from slack_listener.rules.events import Usage
from slack_listener.rules.message import Message
from slack_listener.rules.thread import Turn
from slack_listener.rules.times import HOUR_SECONDS, day
from slack_listener.state.records import Records


class Spending:
    def __init__(self, records: Records) -> None:
        self._records = records

    def record(self, channel: str, turn: Turn, added: Usage, at: float) -> None:
        """Add to what the turn has cost on the UTC day of `at`."""
        if turn.last_day != day(at):
            turn.last_day, turn.last_day_usage = day(at), Usage()
        before, turn.last_day_usage = turn.last_day_usage, turn.last_day_usage + added
        prefix = f"spend:{turn.last_day}:{channel}:{turn.requests[0]}"
        old, new = _spend(prefix, before), _spend(prefix, turn.last_day_usage)
        self._records.put(new, None)
        if before != Usage() and old != new:
            self._records.delete(old)

    def in_channel(self, at: float, channel: str) -> Usage:
        """On the UTC day of `at`."""
        return self.by_channel(f"{day(at)}:{channel}:").get(channel, Usage())

    def by_channel(self, prefix: str = "") -> dict[str, Usage]:
        """For the days that start with `prefix`."""
        turns: dict[tuple[str, ...], Usage] = {}
        for key in self._records.keys(f"spend:{prefix}"):
            _, date, channel, request, microdollars, tokens = key.split(":")
            # A crash can leave a turn's earlier figure beside its last.
            if int(tokens) >= turns.get((channel, date, request), Usage()).tokens:
                turns[channel, date, request] = Usage(int(microdollars) / 1e6, int(tokens))
        totals: dict[str, Usage] = {}
        for (channel, *_), usage in turns.items():
            totals[channel] = totals.get(channel, Usage()) + usage
        return totals

    def count_request(self, message: Message) -> int:
        """Note a turn, and return its place among its author's in the hour up to it."""
        self._records.put(_started(message), None)
        since = message.at - HOUR_SECONDS
        keys = [
            key
            for each in {day(since), day(message.at)}
            for key in self._records.keys(f"started:{each}:{message.author}:")
        ]
        return sum(since < float(key.split(":")[3]) <= message.at for key in keys)

    def discount_request(self, message: Message) -> None:
        self._records.delete(_started(message))

    def is_first_refusal(self, message: Message) -> bool:
        """Of its author's, in that hour of the clock."""
        key = f"started:{day(message.at)}:refused:{message.author}:{message.at // HOUR_SECONDS:.0f}"
        return self._records.create(key, message.ts) or self._records.get(key, str) == message.ts


def _spend(prefix: str, usage: Usage) -> str:
    return f"{prefix}:{round(usage.usd * 1e6)}:{usage.tokens}"


def _started(message: Message) -> str:
    return f"started:{day(message.at)}:{message.author}:{message.ts}:{message.channel}"
