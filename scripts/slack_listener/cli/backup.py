"""Copy the state into one file: the database, and each thread's conversation and work.

Ticks may keep running. The file holds what people and the agent wrote, so only you can read it.
Your settings and tokens are not in it.
"""

import argparse
import os
import signal
from pathlib import Path

from slack_listener.backup import destination, layout
from slack_listener.backup.packing import pack
from slack_listener.cli.listener import Listener, opened
from slack_listener.cli.terminal import complain, one_line, say
from slack_listener.errors import SetupError
from slack_listener.files import is_missing
from slack_listener.settings import Settings

NAMES_SHOWN = 10
ON_THE_RUNNER = (
    "A listener on the runner keeps its state in the runner's own database, which `backup` and"
    " `restore` do not reach. Back that database up with the runner. If it is lost, deploy again:"
    " what Slack shows as answered is not answered twice."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FILE",
        help=f"a {destination.SUFFIX} file, or a folder to put a dated one in; default: here",
    )
    add_refused_option(parser)


def add_refused_option(parser: argparse.ArgumentParser) -> None:
    """Other verbs take `--deployed`, so whoever tries it here is told why it cannot work."""
    parser.add_argument("--deployed", nargs="?", const=True, help=argparse.SUPPRESS)


def prepare(args: argparse.Namespace) -> Settings:
    """Make this process ready to copy a local listener's state, and return its settings."""
    listener = Listener()
    if args.deployed or "AUTOMATION_KV_TOKEN" in listener.variables:
        raise SetupError(ON_THE_RUNNER)
    os.umask(0o077)
    # As an interrupt, SIGTERM lets it delete an unfinished copy and lift its pause.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    opened.callback(signal.signal, signal.SIGTERM, previous)
    return listener.settings


def run(args: argparse.Namespace) -> int:
    settings = prepare(args)
    if is_missing(settings.state_dir / layout.DATABASE):
        raise SetupError(f"No tick has kept state in {settings.state_dir}. {ON_THE_RUNNER}")
    file = destination.choose(args.file, settings)
    packed = pack(settings.state_dir, file, layout.thread_limit_bytes(settings.disk_mb))
    say(f"Wrote {file} ({file.stat().st_size:,} bytes). Threads with a folder: {packed.threads:,}.")
    if packed.at_work:
        say(f"Copied during a turn, as a crash would leave them: {_some(packed.at_work)}.")
    if packed.left_out:
        complain(f"Left out: {_some(packed.left_out)}.")
    return 0


def _some(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    # A sandbox chose these names, which may have line breaks or bytes that are not text.
    return (
        one_line(", ".join(names[:NAMES_SHOWN]).encode(errors="backslashreplace").decode()) + more
    )
