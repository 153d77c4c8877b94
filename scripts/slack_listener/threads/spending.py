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

    def record(self, channel: str, before: Turn, after: Turn) -> None:
        """Replace the turn's figure for its last day."""
        key = _key(channel, after)
        self._records.put(key, None)
        if before.last_day == after.last_day and _key(channel, before) != key:
            self._records.delete(_key(channel, before))

    def in_channel(self, at: float, channel: str) -> Usage:
        """What the channel spent on the UTC day of `at`."""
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


def _key(channel: str, turn: Turn) -> str:
    usage = turn.last_day_usage
    figures = f"{round(usage.usd * 1e6)}:{usage.tokens}"
    return f"spend:{turn.last_day}:{channel}:{turn.requests[0]}:{figures}"
