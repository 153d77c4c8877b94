"""Show which recent messages today's settings would answer, and why the others would not be.

Messages that were answered already are rehearsed too. Nothing is posted, no model is called, and
the listener's state is left as it is.
"""

import argparse
from collections import Counter

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports.rehearsal import Rehearsal, Routed, rehearse
from slack_listener.cli.reports.schedules import Fate, Planned
from slack_listener.cli.terminal import report, when
from slack_listener.threads.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", required=True, help="rehearse")
    options.add_since(parser, default="24h")
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    _ = listener.slack.directory.me  # This checks the token, and sets the clock by Slack's.
    found = rehearse(listener, args.since(listener.clock.now()))
    report(found, _lines, as_json=args.json)
    return 1 if found.problems else 0


def _lines(found: Rehearsal) -> list[str]:
    taken = sum(each.taken for each in found.messages)
    reasons = Counter((each.reason, each.because) for each in found.messages)
    return [
        *map(_line, found.messages),
        *([""] if found.messages else []),
        f"Of {count(len(found.messages), 'message')} since {when(found.since)}, "
        f"{taken:,} would be taken. Nothing was posted or stored.",
        *(f"  {n:>5,} {reason}: {because}" for (reason, because), n in reasons.most_common()),
        *map(_schedule_line, found.schedules),
        *found.problems,
    ]


def _schedule_line(found: Planned) -> str:
    name = f"Schedule {found.number}" if found.number else "A schedule"
    due = "" if found.fate is Fate.WOULD_END else f" (due {when(found.next_at)})"
    return f"{name} of {found.channel} {found.fate.replace('_', ' ')}{due}: {found.prompt}"


def _line(message: Routed) -> str:
    indent = "" if message.ts == message.thread_ts else "↳ "
    time = when(float(message.ts))[5:16]
    verdict = f"{'TAKE  ' if message.taken else 'ignore'} {message.reason:<15}"
    who = f"{message.author} reacted to" if message.is_reaction else message.author
    return f"{verdict} {message.channel} {time} {indent}{who}: {message.text}"
