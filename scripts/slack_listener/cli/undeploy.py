"""Remove the listener, and with it its state, from an OpenHands automation runner."""

import argparse
import os

from slack_listener.cli.deploy import add_name_argument
from slack_listener.runner.deployment import Deployment
from slack_listener.settings import variables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_name_argument(parser)
    parser.add_argument(
        "--keep-state", action="store_true", help="only switch it off; deploy switches it on again"
    )


def run(args: argparse.Namespace) -> int:
    deployment = Deployment(variables(os.environ), args.name)
    if names := deployment.remove(keep_state=args.keep_state):
        print(f"{'Switched off' if args.keep_state else 'Removed'} {' and '.join(names)}.")
    else:
        print(f"There is no listener named {args.name} at {deployment.url}.")
    return 0
