"""Show turns, tokens, the cached share and cost, by user, channel, model or day.

It counts whole UTC days, and they are kept for over 13 months.
"""

import argparse
from functools import partial

from slack_listener.cli import options, terminal
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import costs
from slack_listener.cli.reports.costs import Costs, Row
from slack_listener.cli.reports.names import Names

BAR_CELLS = 24

_HEADINGS = ("Turns", "Tokens", "Cached", "Cost")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_since(parser, default="7d")
    parser.add_argument("--by", choices=costs.SPLITS, default="day", help="default: %(default)s")
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    found = costs.gather(listener.ledger, args.since(listener.clock.now()), args.by)
    terminal.report(found, partial(_lines, Names(listener)), as_json=args.json)
    return 0


def _lines(names: Names, found: Costs) -> list[str]:
    if not found.rows:
        return [f"Nothing has been spent since {found.since} (UTC)."]
    if found.by in ("user", "channel"):
        names.learn(row.key for row in found.rows)
    # Bars would hide a model without a price if they stood for cost.
    is_priced = all(row.usd for row in found.rows)
    sizes = [row.usd if is_priced else row.tokens for row in found.rows]
    largest = max(sizes) or 1
    table = [
        [found.by.capitalize(), *_HEADINGS, "By cost" if is_priced else "By tokens"],
        *(
            [names(row.key) or "(unknown)", *_figures(row), _bar(size / largest)]
            for row, size in zip(found.rows, sizes, strict=True)
        ),
        ["Total", *_figures(found.total), ""],
    ]
    return [f"Since {found.since} (UTC)", "", *terminal.columns(table, right=range(1, 5))]


def _figures(row: Row) -> list[str]:
    cached = "-" if row.cached_share is None else f"{row.cached_share:.0%}"
    cost = "-" if not row.usd else "<$0.01" if row.usd < 0.005 else f"${row.usd:,.2f}"
    return [f"{row.turns:,}", f"{row.tokens:,}", cached, cost]


def _bar(share: float) -> str:
    whole, eighths = divmod(max(1, round(share * BAR_CELLS * 8)), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
