"""Arguments that several verbs share."""

import argparse

from slack_listener.slack import permalink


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


def _link(typed: str) -> permalink.Permalink:
    try:
        return permalink.parse(typed)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
