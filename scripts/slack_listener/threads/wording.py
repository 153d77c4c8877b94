"""Words that several features say in a thread, and the way that they write figures."""

from slack_listener.agent.events import Usage

STOPPED = "Stopped. A command that was running may have done part of its work. Reply to carry on."
STOP_DELAYED = (
    "I could not reach the agent to stop it, so it may still be working. I will keep trying, and "
    "say so here when it has stopped."
)
STOP_UNCONFIRMED = "I never reached the agent to stop it. Ask whoever runs me to check its server."
NOT_POSTED = "I was stopped before I could post my answer."
WAITING = "I am busy with other requests, and will start on this as soon as I can."
TOO_OLD = (
    "I was not listening when you sent this, and it is too old to run now. Ask again if needed."
)
NO_ANSWER = "I finished, and have nothing to add."
NO_REPLY = "NO_REPLY"  # The agent's whole answer is this when it has nothing to say.
INTERRUPTED = (
    "_I was interrupted during a step and could not see whether it took effect. "
    "It was not repeated automatically._"
)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.0f} h"


def cost(usage: Usage) -> str:
    if not usage.usd:
        return f"{usage.tokens:,} tokens"
    return f"${usage.usd:.2f}" if usage.usd >= 0.01 else "under $0.01"


def effort(steps: int, seconds: float, usage: Usage) -> str:
    return f"{count(steps, 'step')} · {duration(seconds)} · {cost(usage)}"
