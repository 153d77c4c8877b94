"""Copy the state into one file: the database, and each thread's conversation and work.

Ticks may keep running. The file holds what people and the agent wrote, so only you can read it.
Your settings and tokens are not in it.
"""

import argparse
import os
import time
from pathlib import Path

from slack_listener.backup import layout
from slack_listener.backup.packing import pack
from slack_listener.cli.listener import Listener
from slack_listener.cli.terminal import complain, say
from slack_listener.errors import SetupError

SUFFIX = ".tar.gz"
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
        help=f"a name that ends in {SUFFIX}, or a folder to put a dated one in; default: here",
    )
    add_refused_option(parser)


def add_refused_option(parser: argparse.ArgumentParser) -> None:
    """Other verbs take `--deployed`, so whoever tries it here is told why it cannot work."""
    parser.add_argument("--deployed", nargs="?", const=True, help=argparse.SUPPRESS)


def local_listener(args: argparse.Namespace) -> Listener:
    listener = Listener()
    if args.deployed or "AUTOMATION_KV_TOKEN" in listener.variables:
        raise SetupError(ON_THE_RUNNER)
    os.umask(0o077)
    return listener


def run(args: argparse.Namespace) -> int:
    settings = local_listener(args).settings
    if not (settings.state_dir / layout.DATABASE).exists():
        raise SetupError(f"No tick has kept state in {settings.state_dir}. {ON_THE_RUNNER}")
    file = _destination(args.file, settings.state_dir)
    # A hard link counts once toward a thread's cap, but is copied under each of its names.
    packed = pack(settings.state_dir, file, thread_limit_bytes=4 * settings.disk_mb * 1_000_000)
    megabytes = file.stat().st_size / 1_000_000
    say(f"Wrote {file} ({megabytes:,.1f} MB). Threads with a folder: {packed.threads:,}.")
    if packed.at_work:
        say(f"Copied during a turn, as a crash would leave them: {_some(packed.at_work)}.")
    if packed.left_out:
        complain(f"Left out: {_some(packed.left_out)}.")
    return 0


def _destination(named: Path, state_dir: Path) -> Path:
    if named.is_dir():
        named /= time.strftime(f"slack-listener-%Y%m%d-%H%M%S{SUFFIX}", time.gmtime())
    if not named.name.endswith(SUFFIX):
        raise SetupError(f"{named} is not a folder, and its name does not end in {SUFFIX}.")
    if not (named.parent.is_dir() and os.access(named.parent, os.W_OK)):
        raise SetupError(f"{named.parent} is not a folder that you may write in.")
    folder = named.parent.resolve()
    if any(folder.is_relative_to((state_dir / each).resolve()) for each in layout.FOLDERS):
        raise SetupError(f"An agent could read a backup in {folder}. Name another folder.")
    return named


def _some(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    # A file's name need not be text that a terminal can be sent.
    return ", ".join(names[:NAMES_SHOWN]).encode(errors="backslashreplace").decode() + more
