"""What turns cost.

Many holders write at once and no counter is atomic, so each turn has a key of its own with the
figures in its name. One listing then adds them up.
"""

from slack_listener.agent.events import Usage
from slack_listener.state.records import Records
from slack_listener.threads.thread import Turn
from slack_listener.times import day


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
        return self._sum(f"spend:{day(at)}:{channel}:").get(channel, Usage())

    def by_channel(self, at: float) -> dict[str, Usage]:
        return self._sum(f"spend:{day(at)}:")

    def _sum(self, prefix: str) -> dict[str, Usage]:
        turns: dict[tuple[str, str], Usage] = {}
        for key in self._records.keys(prefix):
            _, _, channel, request, microdollars, tokens = key.split(":")
            # A crash can leave a turn's earlier figure beside its last.
            if int(tokens) >= turns.get((channel, request), Usage()).tokens:
                turns[channel, request] = Usage(int(microdollars) / 1e6, int(tokens))
        totals: dict[str, Usage] = {}
        for (channel, _), usage in turns.items():
            totals[channel] = totals.get(channel, Usage()) + usage
        return totals


def _spend(prefix: str, usage: Usage) -> str:
    return f"{prefix}:{round(usage.usd * 1e6)}:{usage.tokens}"
