"""Show which recent messages today's settings would answer, and why the others would not be.

Messages that were answered already are rehearsed too. Nothing is posted, no model is called, and
the listener's state is left as it is.
"""

import argparse
import re
from collections import Counter

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports.rehearsal import Rehearsal, Routed, rehearse
from slack_listener.cli.terminal import report, when
from slack_listener.threads.wording import count

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", required=True, help="rehearse")
    parser.add_argument(
        "--since",
        type=_seconds,
        default="24h",
        metavar="AGE",
        help="such as 90m, 24h or 7d; default: %(default)s",
    )
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    _ = listener.slack.directory.me  # Checks the token, and sets the clock by Slack's.
    found = rehearse(listener, max(0, listener.clock.now() - args.since))
    report(found, _lines, as_json=args.json)
    return 1 if found.problems else 0


def _seconds(typed: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+)", typed.strip().lower())
    words = r"s|sec(ond)?s?|m|min(ute)?s?|h|hr|hours?|d|days?|w|weeks?"
    if not (found and re.fullmatch(words, found[2])):
        raise argparse.ArgumentTypeError("expected an age with its unit, such as 90m, 24h or 7d")
    return float(found[1]) * _UNIT_SECONDS[found[2][0]]


def _lines(found: Rehearsal) -> list[str]:
    taken = sum(each.taken for each in found.messages)
    reasons = Counter((each.reason, each.because) for each in found.messages)
    return [
        *map(_line, found.messages),
        *([""] if found.messages else []),
        f"Of {count(len(found.messages), 'message')} since {when(found.since)}, "
        f"{taken:,} would be taken. Nothing was posted or stored.",
        *(f"  {n:>5,} {reason}: {because}" for (reason, because), n in reasons.most_common()),
        *found.problems,
    ]


def _line(message: Routed) -> str:
    indent = "" if message.ts == message.thread_ts else "↳ "
    time = when(float(message.ts))[5:16]
    verdict = f"{'TAKE  ' if message.taken else 'ignore'} {message.reason:<15}"
    return f"{verdict} {message.channel} {time} {indent}{message.author}: {message.text}"
