"""Put a backup in the place of the state. Nothing that Slack shows as done is done again.

Ticks may keep running: they are paused for the moment. What is replaced is kept in a folder, and
restoring that folder undoes the restore. The audit record, usage and threads in the middle of
a turn are not rewound.
"""

import argparse
import shlex
from pathlib import Path

from slack_listener.backup.restoring import restore
from slack_listener.cli import backup
from slack_listener.cli.terminal import say, when
from slack_listener.errors import SetupError
from slack_listener.files import is_missing
from slack_listener.state.choice import make_state_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="from `backup`, or the folder that a restore named"
    )
    backup.add_refused_option(parser)


def run(args: argparse.Namespace) -> int:
    settings = backup.prepare(args)
    if is_missing(args.file):
        raise SetupError(f"There is no {args.file}.")
    make_state_dir(settings.state_dir)
    say("Checking the copy, then waiting for ticks to set their turns aside.")
    restored = restore(args.file, settings)
    label = restored.label
    what = f"the backup of {when(label.made_at)}" if label else "what that restore had replaced"
    say(
        f"Restored {what} in {settings.state_dir}.",
        "Schedules and memory are as they were then, even those cancelled or forgotten since.",
    )
    if restored.unfinished:
        say(f"Threads in the middle of a turn, left as they were: {len(restored.unfinished)}.")
    if restored.can_undo:
        undo = f"restore {shlex.quote(str(restored.replaced))}"
        say(f"To undo this, run `{undo}`. Delete that folder once you are sure.")
    elif restored.replaced:
        say(f"What it replaced had no usable database, and is in {restored.replaced}.")
    say(
        "It is still paused, until `resume`."
        if restored.is_paused
        else "The next tick catches up.",
        "A running `listen` ends now. Start it again, unless systemd or Docker does.",
    )
    return 0
