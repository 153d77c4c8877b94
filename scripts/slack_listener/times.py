"""Units of time, and the ways in which a time is written."""

import time

HOUR_SECONDS = 3600
DAY_SECONDS = 86_400


def day(at: float) -> str:
    """The UTC date."""
    return time.strftime("%Y-%m-%d", time.gmtime(at))


def hour(at: float) -> str:
    """The UTC date and hour."""
    return time.strftime("%Y-%m-%dT%H", time.gmtime(at))


def timestamp(seconds: float) -> str:
    """Slack finds nothing, silently, for a bound with more than six decimals."""
    return f"{max(seconds, 0):.6f}"
