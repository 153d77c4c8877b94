"""Everything that the listener itself says in a thread."""

import json
from collections.abc import Sequence

from slack_listener.agent.events import Call, Usage
from slack_listener.slack import markup
from slack_listener.threads.thread import Approval, Thread

HELP = """\
Reply in this thread and I carry on, also while I am working. Open a reply with someone's name \
and I leave it to them.

- `!stop` ends what I am doing
- `!status` says what I am doing
- `!approve` or `!deny why` decides an action that I asked about
- `!mute` makes me answer here only when called; `!unmute` undoes that"""
MUTED = "Muted. I will answer here only when called. `!unmute` undoes that."
UNMUTED = "Unmuted. I will answer replies here without being called."
STOPPED = "Stopped. A command that was running may have done part of its work. Reply to carry on."
NOTHING_TO_STOP = "Nothing is running in this thread."
NOTHING_TO_DECIDE = "Nothing was waiting for approval when you wrote that."
TOO_OLD = (
    "I was not listening when you sent this, and it is too old to run now. Ask again if needed."
)
APPROVE_ALONE = (
    "Not approved yet: `!approve` takes no conditions. Send it alone, or say what to change."
)
NO_ANSWER = "I finished, and have nothing to add."
INTERRUPTED = (
    "_I was interrupted during a step and could not see whether it took effect. "
    "It was not repeated automatically._"
)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.0f} h"


def cost(usage: Usage) -> str:
    if not usage.usd:
        return f"{usage.tokens:,} tokens"
    return f"${usage.usd:.2f}" if usage.usd >= 0.01 else "under $0.01"


def effort(steps: int, seconds: float, usage: Usage) -> str:
    return f"{steps} step{'' if steps == 1 else 's'} · {duration(seconds)} · {cost(usage)}"


def status(thread: Thread, now: float) -> str:
    turn = thread.turn
    if turn is None:
        state = "Idle."
    elif turn.approval:
        left = duration(turn.approval.expires_at - now)
        state = f"Waiting for approval, for up to {left} more."
    elif turn.running:
        state = f"Working: {effort(turn.steps, now - turn.started_at, turn.usage)}."
    else:
        state = "Waiting for a free worker."
    turns = [each.turn for each in thread.outcomes if each.turn]
    if turns:
        spent = cost(sum((each.usage for each in turns), Usage()))
        state += f" Turns finished here: {len(turns)}, for {spent}."
    return state + (" This thread is muted." if thread.muted else "")


def action(calls: Sequence[Call]) -> str:
    """Every argument of every call, none of it able to pass for our own words."""
    lines = ["**May I do this?**\n"]
    for call in calls:
        arguments = "\n".join(_argument(*each) for each in call.arguments.items())
        lines += [markup.code(call.tool), markup.fenced(arguments or "(no arguments)")]
    return "\n".join(lines)


def _argument(name: str, value: object) -> str:
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # The indent tells a value's later lines from the next argument.
    return f"{name}: " + shown.replace("\n", "\n  ")


def question(approval: Approval) -> str:
    if not approval.deciders:
        how = "A bot asked for this and no approvers are set. Reply here to take over."
    else:
        how = f"{people(approval.deciders)}: reply `!approve` or `!deny why`, or react ✅ or ❌."
    return f"{approval.shown}\n{how}"


def people(users: Sequence[str]) -> str:
    return " or ".join(f"<@{user}>" for user in users)


def not_yours_to_decide(approval: Approval) -> str:
    if not approval.deciders:
        return "Nobody may decide this: a bot asked for it. Reply in words to take over."
    return f"Only {people(approval.deciders)} can decide this."


def files_left_out(problems: Sequence[tuple[str, str]], shown: int = 10) -> str:
    """`problems` are file names, each with its reason."""
    lines = [f"- {markup.code(markup.spelled_out(name, but=''))}: {why}" for name, why in problems]
    more = [f"- and {len(lines) - shown} more"] if len(lines) > shown else []
    return "\n".join(["Not sent:", *lines[:shown], *more])
