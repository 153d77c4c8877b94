"""Undo `pause`. The next tick carries on with what was set aside, and catches up."""

import argparse

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import say

add_arguments = options.add_deployed


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed)
    if listener.ledger.header().paused:
        listener.ledger.set_paused(False)
        say("Resumed. The next tick catches up.")
    else:
        say(f"It was not paused, in {listener.where}.")
    return 0
