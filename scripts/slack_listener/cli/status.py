"""Show the last tick, each channel's lag and spend, what is unfinished or failed, and schedules.

It reads the listener's state. Slack is asked only for names, and without a token it shows ids.
"""

import argparse
import re
from functools import partial

from slack_listener.cli import options
from slack_listener.cli.checks import sandbox
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import health
from slack_listener.cli.reports.attempts import Attempt
from slack_listener.cli.reports.health import ChannelHealth, Health
from slack_listener.cli.reports.names import Names
from slack_listener.cli.reports.schedules import Fate, Planned
from slack_listener.cli.terminal import columns, report, when
from slack_listener.threads.wording import cost, count, duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="exit 1 if anything needs attention")
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    found = health.gather(listener, sandbox.describe(listener))
    report(found, partial(_lines, Names(listener)), as_json=args.json)
    return 1 if args.check and found.problems else 0


def _lines(names: Names, found: Health) -> list[str]:
    def ago(at: float) -> str:
        return f"{duration(max(0, found.now - at))} ago"

    def row(attempt: Attempt, standing: str, time: str) -> list[str]:
        return [standing, time, names(attempt.author), attempt.link]

    names.learn(each.author for each in (*found.unfinished, *found.failed))
    names.learn(name for each in found.schedules for name in (each.channel, each.user))
    names.learn(each.channel for each in found.channels)
    last = found.last_tick_at
    mode = "paused" if found.paused else "listening" if found.listening else "between ticks"
    unfinished = columns(
        [
            row(each, each.phase.replace("_", " "), f"claimed {ago(each.claimed_at)}")
            for each in found.unfinished
        ]
    )
    failed = columns(
        [row(each, each.cause or "", ago(each.finished_at or 0)) for each in found.failed]
    )
    left_out = count(found.threads_left_out, "more thread")
    return [
        f"State      {found.state}",
        f"Commands   {found.confinement}",
        f"Now        {mode}",
        f"Last tick  {f'{when(last)}, {ago(last)}' if last else 'never'}",
        *_section("Channels", columns([_channel(each, names) for each in found.channels])),
        *_section("Unfinished", unfinished),
        *_section("Failed in the last day (`retry LINK` runs one again)", failed),
        *([f"\nNot shown: {left_out}."] if found.threads_left_out else []),
        *_section(
            f"Schedules ({len(found.schedules)} of {found.schedule_count:,})",
            columns([_schedule(each, names) for each in found.schedules]),
        ),
        *_section("Needs attention", [_named(each, names) for each in found.problems]),
    ]


def _channel(found: ChannelHealth, names: Names) -> list[str]:
    lag = "not scanned" if found.lag_seconds is None else f"lag {duration(found.lag_seconds)}"
    spent = cost(found.spent_today) if found.spent_today.tokens else "nothing"
    return [names(found.channel), lag, f"{spent} spent today"]


def _schedule(found: Planned, names: Names) -> list[str]:
    standing = "stopped" if found.fate is Fate.STOPPED else f"next {when(found.next_at)}"
    failures = f", {count(found.failures, 'failure')} in a row" if found.failures else ""
    return [
        f"{names(found.channel)} {found.number}",
        standing + failures,
        f"{found.cron} {found.zone}" if found.cron else "once",
        names(found.user) or "channel file",
        found.prompt,
    ]


def _named(problem: str, names: Names) -> str:
    """A channel's id is replaced where it stands as a word, and so not in a link."""
    return re.sub(r"(?<= )[CDG][A-Z0-9]{8,}\b", lambda channel: names(channel[0]), problem)


def _section(title: str, rows: list[str]) -> list[str]:
    return ["", title, *(f"  {row}" for row in rows)] if rows else []
