"""Listen without an end, for systemd or a container. It is safe beside cron.

It logs to standard error as well as to the log file. SIGTERM pauses its turns and ends it.
"""

import argparse

from slack_listener import heap
from slack_listener.tick.main import main as tick


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none: settings decide everything."""


def run(args: argparse.Namespace) -> int:
    heap.share_between_threads()
    return tick(forever=True)
