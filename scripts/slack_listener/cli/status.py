"""Show the last tick, each channel's lag and spend, and what is unfinished or failed.

It reads only the listener's state, so it needs no Slack token.
"""

import argparse

from slack_listener.cli import options
from slack_listener.cli.checks import sandbox
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import health
from slack_listener.cli.reports.health import ChannelHealth, Health
from slack_listener.cli.terminal import report, when
from slack_listener.threads.wording import cost, count, duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="exit 1 if anything needs attention")
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    found = health.gather(listener, sandbox.describe(listener))
    report(found, _lines, as_json=args.json)
    return 1 if args.check and found.problems else 0


def _lines(found: Health) -> list[str]:
    def ago(at: float) -> str:
        return f"{duration(max(0, found.now - at))} ago"

    last = found.last_tick_at
    mode = "paused" if found.paused else "listening" if found.listening else "between ticks"
    unfinished = [
        f"{each.phase.replace('_', ' '):<21} claimed {ago(each.claimed_at):<12} {each.link}"
        for each in found.unfinished
    ]
    failed = [
        f"{each.cause or '':<21} {ago(each.finished_at or 0):<20} {each.link}"
        for each in found.failed
    ]
    left_out = count(found.threads_left_out, "more thread")
    return [
        f"State      {found.state}",
        f"Commands   {found.confinement}",
        f"Now        {mode}",
        f"Last tick  {f'{when(last)}, {ago(last)}' if last else 'never'}",
        *_section("Channels", [_channel(each) for each in found.channels]),
        *_section("Unfinished", unfinished),
        *_section("Failed in the last day (`retry LINK` runs one again)", failed),
        *([f"\nNot shown: {left_out}."] if found.threads_left_out else []),
        *_section("Needs attention", found.problems),
    ]


def _channel(found: ChannelHealth) -> str:
    lag = "not scanned" if found.lag_seconds is None else f"lag {duration(found.lag_seconds)}"
    spent = cost(found.spent_today) if found.spent_today.tokens else "nothing"
    return f"{found.channel:<13} {lag:<12} {spent} spent today"


def _section(title: str, rows: list[str]) -> list[str]:
    return ["", title, *(f"  {row}" for row in rows)] if rows else []
