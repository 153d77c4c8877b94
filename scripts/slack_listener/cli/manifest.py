"""Print the Slack app's manifest and a link that creates the app from it.

It has exactly the scopes that your settings need. The options add what settings cannot tell.
"""

import argparse
import json
from typing import Any
from urllib.parse import quote

from slack_listener.channels.watched import public_and_private
from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import complain, report
from slack_listener.errors import SetupError, Unavailable
from slack_listener.slack import scopes
from slack_listener.slack.client import Refused
from slack_listener.slack.scopes import Scope, Wanted
from slack_listener.sources.table import SOURCES
from slack_listener.tools.table import TOOLS

NAME_CHARACTERS = 35


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_app_arguments(parser)
    parser.add_argument("--push", action="store_true", help="for the runner's push mode")
    options.add_json(parser)


def add_app_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", type=_name, default="openhands", help="the bot's; default: %(default)s")
    add("--private", action="store_true", help="some of the channels are private")
    add(
        "--socket-mode",
        action=argparse.BooleanOptionalAction,
        help="instant events and approval buttons",
    )


def run(args: argparse.Namespace) -> int:
    listener = Listener()
    is_private = args.private or _names_private_channel(listener)
    wanted = Wanted(listener.settings, is_private, bool(args.socket_mode), args.push)
    report(app(args.name, wanted), _lines, as_json=args.json)
    return 0


def needed_scopes(wanted: Wanted) -> list[Scope]:
    """Those of answering, and of every source and tool."""
    needs = (
        scopes.for_answering,
        *(each.scopes for each in SOURCES),
        *(each.scopes for each in TOOLS.values()),
    )
    return [scope for need in needs for scope in need(wanted)]


def app(name: str, wanted: Wanted) -> dict[str, Any]:
    return scopes.manifest(name, wanted, needed_scopes(wanted))


def create_link(app: dict[str, Any]) -> str:
    compact = json.dumps(app, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


def _names_private_channel(listener: Listener) -> bool:
    """A name or an id does not say whether its channel is private, but an installed app can."""
    settings = listener.settings
    if not (settings.bot_token and settings.channels):
        return False
    try:
        joined = public_and_private(listener.slack.directory)
        return any(each.is_private and each.id in listener.channels for each in joined)
    except (SetupError, Unavailable, Refused) as error:
        complain(f"If one of the channels is private, add --private. Slack could not say: {error}")
        return False


def _lines(app: dict[str, Any]) -> list[str]:
    return [
        json.dumps(app, indent=2),
        "",
        "Create the app from it, then install it in your workspace:",
        create_link(app),
    ]


def _name(typed: str) -> str:
    if not 0 < len(typed.strip()) <= NAME_CHARACTERS:
        raise argparse.ArgumentTypeError(f"expected 1 to {NAME_CHARACTERS} characters")
    return typed.strip()
