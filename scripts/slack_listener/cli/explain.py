"""Say which rule took or ignored a message, and what happened next.

A request shows what was recorded. Any other message is judged under today's settings.
"""

import argparse
from collections.abc import Iterator
from functools import partial

from slack_listener.agent import failures
from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.reports import attempts
from slack_listener.cli.reports.attempts import Attempt, Phase
from slack_listener.cli.reports.explanation import Explanation, explain
from slack_listener.cli.reports.names import Names
from slack_listener.cli.terminal import one_line, report, when
from slack_listener.thread_key import ThreadKey
from slack_listener.threads import approvals, wording
from slack_listener.threads.request import Origin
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
    listener = Listener(args.deployed)
    report(explain(listener, args.link), partial(_lines, Names(listener)), as_json=args.json)
    return 0


def _lines(names: Names, found: Explanation) -> list[str]:
    askers = (each.author for each in found.attempts)
    names.learn((found.author, found.channel, found.reacted_by, *askers))
    lines = [f"{names(found.author)} in {names(found.channel)}, {when(float(found.ts))}"]
    lines += [] if found.text is None else [f"> {found.text}"]
    verdict = "Taken" if found.attempts else "Not on record" if found.taken else "Ignored"
    tense = "" if found.attempts else " under today's settings,"
    lines += ["", f"{verdict}:{tense} {found.because} ({found.reason})."]
    if found.reacted_by:
        lines.append(f"{names(found.reacted_by)} reacted to it, and so counts as its author.")
    lines += [found.obstacle] if found.obstacle else []
    for number, attempt in enumerate(found.attempts, 1):
        story = (*_origin(attempt, found.channel, names), *_story(attempt, names))
        lines += ["", f"Attempt {number}", *(f"  {line}" for line in story)]
    return lines


def _origin(attempt: Attempt, channel: str, names: Names) -> Iterator[str]:
    decision, who = attempt.decision, names(attempt.author)
    if attempt.origin is Origin.REACTION:
        yield f"{who} asked, by reacting with :{one_line(decision.emoji)}:."
    elif attempt.origin is Origin.SCHEDULE:
        yield (
            "The channel file set it, for no person." if decision.from_bot else f"It ran as {who}."
        )
    elif decision.investigation:
        first = ThreadKey(channel, decision.investigation)
        yield f"It is repeat {decision.repeat_number} of {attempts.link_to(first, first.ts)}"


def _story(attempt: Attempt, names: Names) -> Iterator[str]:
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
        yield _effort(attempt.turn)
        yield from _approvals(attempt.turn, names)
    if attempt.is_wordless:
        yield "The agent had nothing to say, so a reaction is its answer."
    if attempt.cause:
        yield f"Its author was told: {failures.NOTICES[attempt.cause]}"
    yield from filter(None, (_STANDING.get(attempt.phase), attempt.delivery_problem))


def _effort(turn: Turn) -> str:
    effort = wording.effort(turn.steps, turn.worked_seconds, turn.usage)
    crashed = f", {turn.crashes} crashed" if turn.crashes else ""
    return f"{effort} · {count(turn.sessions, 'agent start')}{crashed}"


def _approvals(turn: Turn, names: Names) -> Iterator[str]:
    fates = [(action, names.in_text(note)) for action, note in approvals.decided(turn)]
    if turn.approval:
        names.learn(turn.approval.deciders)
        who = " or ".join(map(names, turn.approval.deciders)) or "nobody, as a bot asked"
        waits = f"It waits until {when(turn.approval.expires_at)} for approval by {who}."
        fates.append((turn.approval.summary, waits))
    for number, (action, fate) in enumerate(fates, 1):
        yield f"Approval {number}: {one_line(action) or '(its action was not kept)'}"
        yield f"  {fate}"
