"""Why turns fail: from the SDK's errors to causes, and what people are told of each."""

from slack_listener.agent.events import Cause

NOTICES = {
    Cause.MODEL_AUTH: "The model refused my key. Ask whoever runs me to check `LLM_API_KEY`.",
    Cause.MODEL_UNAVAILABLE: (
        "I could not reach the model. Reply to try again; if it lasts, ask whoever runs me to "
        "run `doctor`."
    ),
    Cause.MODEL_REFUSED: (
        "The model refused the request. Reply to try again from a fresh start; if it lasts, ask "
        "whoever runs me to check `LLM_MODEL`."
    ),
    Cause.STUCK: "I was going in circles, so I stopped. Reply with a hint or another approach.",
    Cause.REPOSITORY: (
        "I could not clone this channel's repository. Ask whoever runs me to read my log."
    ),
    Cause.SETUP: "I could not start. Ask whoever runs me to run `doctor` and read my log.",
    Cause.CRASHED: (
        "I crashed three times on this, so I gave up. Some steps may have run. Reply to try "
        "again, or ask whoever runs me to read my log."
    ),
    Cause.TIMEOUT: "I ran out of time for one turn. Reply to have me carry on.",
    Cause.TURN_BUDGET: "I reached the spending cap for one turn. Reply to have me carry on.",
    Cause.DAILY_BUDGET: "This channel has used its budget for today. Ask again after 00:00 UTC.",
    Cause.RATE_LIMIT: "You have reached the limit of requests for one hour. Ask again later.",
}

# The fault may lie in the conversation itself, so the next turn rebuilds it from Slack.
DISCARDS_CONVERSATION = frozenset({Cause.MODEL_REFUSED, Cause.CRASHED})

_BY_NAME = {
    ("Authentication", "PermissionDenied"): Cause.MODEL_AUTH,
    ("Unavailable", "RateLimit", "Timeout", "Connection", "InternalServer", "BadGateway"): (
        Cause.MODEL_UNAVAILABLE
    ),
    ("MaxIterations",): Cause.STUCK,
    ("MCP",): Cause.SETUP,
}


def cause_of(error_name: str) -> Cause:
    """An error that we do not know may come from the conversation, which is then rebuilt."""
    for parts, cause in _BY_NAME.items():
        if any(each in error_name for each in parts):
            return cause
    return Cause.MODEL_REFUSED
