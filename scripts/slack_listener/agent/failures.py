"""From the SDK's names for errors to the causes that people are told."""

from slack_listener.rules.events import Cause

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
