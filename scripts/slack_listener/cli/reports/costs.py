"""What turns have cost since some day, split in one way."""

from collections.abc import Callable

from msgspec import Struct

from slack_listener.threads.ledger import Ledger
from slack_listener.threads.usage import Day, Totals
from slack_listener.times import day

SPLITS: dict[str, Callable[[str, Day], dict[str, Totals]]] = {
    "user": lambda date, spent: spent.users,
    "channel": lambda date, spent: spent.channels,
    "model": lambda date, spent: spent.models,
    "day": lambda date, spent: {date: spent.whole},
}


class Row(Struct):
    key: str  # An id, a model or a date. It is "" if unknown, and in the total.
    turns: int
    tokens: int
    input_tokens: int
    cached_tokens: int
    cached_share: float | None  # It is a share of the input tokens.
    usd: float


class Costs(Struct):
    since: str
    by: str
    rows: list[Row]  # Days are in order, and anything else is costliest first.
    total: Row


def gather(ledger: Ledger, since: float, by: str) -> Costs:
    sums: dict[str, Totals] = {}
    for date, spent in ledger.usage.since(since).items():
        for key, totals in SPLITS[by](date, spent).items():
            sums[key] = sums.get(key, Totals()) + totals
    rows = [_row(key, totals) for key, totals in sums.items()]
    if by != "day":
        rows.sort(key=lambda row: (-row.usd, -row.tokens, row.key))
    return Costs(day(since), by, rows, _row("", sum(sums.values(), Totals())))


def _row(key: str, totals: Totals) -> Row:
    sent, cached = totals.input_tokens, totals.cached_tokens
    share = round(cached / sent, 4) if sent else None
    return Row(key, totals.turns, totals.tokens, sent, cached, share, totals.microdollars / 1e6)
