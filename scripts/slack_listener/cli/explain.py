"""Say which rule took or ignored a message, and what happened next.

A request shows what was recorded. Any other message is judged under today's settings.
"""

import argparse
from collections.abc import Iterator

from slack_listener.agent import failures
from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports.attempts import Attempt, Phase
from slack_listener.cli.reports.explanation import Explanation, explain
from slack_listener.cli.terminal import report, when
from slack_listener.slack import markup
from slack_listener.threads import wording
from slack_listener.threads.thread import Turn
from slack_listener.threads.wording import count

_STANDING = {
    Phase.QUEUED: "It waits for a tick, a free place or an earlier turn in its thread.",
    Phase.RUNNING: "It is running.",
    Phase.SET_ASIDE: "No tick has it now. The next one carries on.",
    Phase.STOPPING: "It was stopped, but its agent has yet to be reached.",
    Phase.UNDELIVERED: "Its answer is kept, and has yet to be posted.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_permalink(parser)
    options.add_json(parser)
    options.add_deployed(parser)


def run(args: argparse.Namespace) -> int:
    report(explain(Listener(args.deployed), args.link), _lines, as_json=args.json)
    return 0


def _lines(found: Explanation) -> list[str]:
    lines = [f"{found.author} in {found.channel}, {when(float(found.ts))}"]
    lines += [] if found.text is None else [f"> {found.text}"]
    verdict = "Taken" if found.attempts else "Not on record" if found.taken else "Ignored"
    tense = "" if found.attempts else " under today's settings,"
    lines += ["", f"{verdict}:{tense} {found.because} ({found.reason})."]
    lines += [found.obstacle] if found.obstacle else []
    for number, attempt in enumerate(found.attempts, 1):
        lines += ["", f"Attempt {number}", *(f"  {line}" for line in _story(attempt))]
    return lines


def _story(attempt: Attempt) -> Iterator[str]:
    yield f"{when(attempt.claimed_at)}  claimed"
    if attempt.turn:
        joined = "" if attempt.turn.requests[0] == attempt.request else ", for an earlier request"
        yield f"{when(attempt.turn.started_at)}  turn began{joined}"
    if attempt.finished_at:
        cause = f" ({attempt.cause})" if attempt.cause else ""
        yield f"{when(attempt.finished_at)}  {str(attempt.result).replace('_', ' ')}{cause}"
    if attempt.delivered_at:
        yield f"{when(attempt.delivered_at)}  delivered"
    if attempt.turn:
        yield from _effort(attempt.turn)
    if attempt.cause:
        yield f"Its author was told: {failures.NOTICES[attempt.cause]}"
    yield from filter(None, (_STANDING.get(attempt.phase), attempt.delivery_problem))


def _effort(turn: Turn) -> Iterator[str]:
    effort = wording.effort(turn.steps, turn.worked_seconds, turn.usage)
    crashed = f", {turn.crashes} crashed" if turn.crashes else ""
    yield f"{effort} · {count(turn.sessions, 'agent start')}{crashed}"
    yield from map(markup.readable, turn.decisions)
    approval = turn.approval
    if approval:
        who = " or ".join(approval.deciders) or "nobody, as a bot asked"
        yield f"It waits until {when(approval.expires_at)} for approval by {who}."
