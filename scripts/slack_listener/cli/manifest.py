"""Print the Slack app's manifest and a link that creates the app from it.

It has exactly the scopes that your settings need. The options add what settings cannot tell.
"""

import argparse
import json
from typing import Any
from urllib.parse import quote

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import report
from slack_listener.settings import Settings
from slack_listener.slack import scopes
from slack_listener.slack.scopes import Features

NAME_CHARACTERS = 35


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_app_arguments(parser)
    parser.add_argument("--push", action="store_true", help="for the runner's push mode")
    options.add_json(parser)


def add_app_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--name", type=_name, default="openhands", help="the bot's; default: %(default)s")
    add("--private", action="store_true", help="some of the channels are private")
    add("--socket-mode", action="store_true", help="instant events and approval buttons")


def run(args: argparse.Namespace) -> int:
    wanted = features(Listener().settings, private=args.private, socket_mode=args.socket_mode)
    report(scopes.manifest(args.name, wanted._replace(push=args.push)), _lines, as_json=args.json)
    return 0


def features(settings: Settings, *, private: bool = False, socket_mode: bool = False) -> Features:
    """What is on in any channel."""
    variants, searches = settings.variants, settings.searches
    reads_other_channels = settings.history_cross_channel_users and any(
        each.history_tool for each in variants
    )
    return Features(
        posts=any(each.reply_mode != "none" for each in variants),
        reacts=any(each.reply_mode == "thread+reaction" for each in variants),
        approvals=any(each.approval != "never" for each in variants),
        files=settings.file_limit_mb > 0,
        private_channels=private or searches or bool(reads_other_channels),
        direct_messages=settings.direct_messages,
        search=searches,
        socket_mode=socket_mode or bool(settings.app_token),
    )


def create_link(app: dict[str, Any]) -> str:
    compact = json.dumps(app, separators=(",", ":"))
    return f"https://api.slack.com/apps?new_app=1&manifest_json={quote(compact, safe='')}"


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
