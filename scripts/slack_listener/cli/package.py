"""Write the tarball for the automation runner: the program and its non-secret settings."""

import argparse
import os
from pathlib import Path

from slack_listener.errors import SetupError
from slack_listener.runner.shipped_settings import needed_secrets, settings_files
from slack_listener.runner.tarball import build_tarball
from slack_listener.settings import load_without_secrets, variables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=Path("slack-listener.tar.gz"),
        metavar="FILE",
        help="default: %(default)s",
    )


def run(args: argparse.Namespace) -> int:
    found = variables(os.environ)
    settings = load_without_secrets(found)
    tarball = build_tarball(settings_files(found, settings))
    try:
        args.output.write_bytes(tarball)
    except OSError as error:
        raise SetupError(f"Cannot write {args.output}: {error.strerror}.") from error
    print(f"Wrote {args.output} ({len(tarball):,} bytes). Entrypoint: exec bash run.sh")
    print(f"The platform needs these secrets: {', '.join(needed_secrets(found, settings))}")
    return 0
