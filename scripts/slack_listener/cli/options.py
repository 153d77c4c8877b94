"""Arguments that several verbs share."""

import argparse
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from slack_listener.slack import permalink
from slack_listener.times import DAY_SECONDS, HOUR_SECONDS

_UNIT_SECONDS = {
    "s|sec(ond)?s?": 1,
    "m|min(ute)?s?": 60,
    "h|hr|hours?": HOUR_SECONDS,
    "d|days?": DAY_SECONDS,
    "w|weeks?": 7 * DAY_SECONDS,
    "mo|months?": 365.25 / 12 * DAY_SECONDS,
    "y|years?": 365.25 * DAY_SECONDS,
}


def add_deployed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--deployed",
        nargs="?",
        const="slack-listener",
        metavar="NAME",
        help="use the state of the listener on the runner; default name: %(const)s",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a script")


def add_permalink(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "link", type=_link, metavar="PERMALINK", help="in Slack: More actions, Copy link. Quote it"
    )


def add_since(parser: argparse.ArgumentParser, default: str) -> None:
    """Its value is a function, from the present time to the time that was meant."""
    parser.add_argument(
        "--since",
        type=_since,
        default=default,
        metavar="AGE",
        help="such as 90m, 24h, 7d or 13mo, or a UTC date such as 2027-01-31; default: %(default)s",
    )


def _since(typed: str) -> Callable[[float], float]:
    with suppress(ValueError):
        midnight = datetime.strptime(typed.strip(), "%Y-%m-%d").replace(tzinfo=UTC).timestamp()
        return lambda now: max(0, midnight)
    for unit, seconds in _UNIT_SECONDS.items():
        found = re.fullmatch(rf"(\d{{1,9}}(?:\.\d+)?) ?(?:{unit})", typed.strip().lower())
        if found:
            age_seconds = float(found[1]) * seconds
            break
    else:
        raise argparse.ArgumentTypeError(
            "expected an age with its unit, such as 90m, 24h or 7d, or a date such as 2027-01-31"
        )
    return lambda now: max(0, now - age_seconds)


def _link(typed: str) -> permalink.Permalink:
    try:
        return permalink.parse(typed)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
