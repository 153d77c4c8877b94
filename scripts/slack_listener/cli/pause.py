"""Stop reading Slack and running turns, until `resume`.

A listening tick notices within seconds, and sets its turns aside after their current step.
"""

import argparse

from slack_listener.cli import options
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import say

add_arguments = options.add_deployed


def run(args: argparse.Namespace) -> int:
    listener = Listener(args.deployed, writes=True)
    listener.ledger.set_paused(True)
    say(
        f"Paused, in {listener.where}.",
        f"After `resume`, requests up to {listener.settings.catch_up_hours:g} h old are answered.",
    )
    return 0
