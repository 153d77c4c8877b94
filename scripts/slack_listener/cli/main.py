"""An OpenHands agent in your team's Slack. With no verb, this runs one tick: the cron line."""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from slack_listener import __version__

PROGRAM = "slack-listener"
VERBS = (
    *("demo", "init", "manifest", "doctor", "cron", "listen"),
    *("status", "explain", "audit", "usage", "transcript", "retry", "pause", "resume"),
    *("backup", "restore"),
    *("package", "deploy", "undeploy", "relay"),
)
INTERRUPTED = 130

_EPILOG = """\
--dry-run [--since 24h] shows which recent messages would be answered, and changes nothing.

Exit codes: 0 done; 1 something needs mending, and is named; 2 a mistake on the command line."""


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if sys.platform != "linux":
        from slack_listener.cli.other_systems import refusal

        if reason := refusal(arguments):
            print(f"{PROGRAM}: {reason}", file=sys.stderr)
            return 1
    if not arguments:
        gc.disable()  # Imports make no garbage, and an idle tick is mostly imports.
        from slack_listener.tick.main import main as tick

        gc.freeze()
        gc.enable()
        return tick()
    if arguments[0].startswith("-") and "--dry-run" in arguments:
        parser = _define(argparse.ArgumentParser(PROGRAM), "dry_run")
    elif arguments[0] in ("-V", "--version"):
        parser = _with_verbs(())
    else:
        # Only the verb asked for is imported, unless help needs them all.
        parser = _with_verbs([arguments[0]] if arguments[0] in VERBS else VERBS)
    return _run(parser.parse_args(arguments))


def _with_verbs(names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        PROGRAM,
        description=__doc__,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        suggest_on_error=True,
    )
    parser.add_argument("-V", "--version", action="version", version=f"{PROGRAM} {__version__}")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for name in names:
        summary = (import_module(f"slack_listener.cli.{name}").__doc__ or "").partition("\n")[0]
        _define(verbs.add_parser(name, help=summary), name)
    return parser


def _define(parser: argparse.ArgumentParser, name: str) -> argparse.ArgumentParser:
    module = import_module(f"slack_listener.cli.{name}")
    parser.description = module.__doc__
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    return parser


def _run(args: argparse.Namespace) -> int:
    from slack_listener.cli.listener import opened
    from slack_listener.cli.terminal import complain
    from slack_listener.errors import SetupError, Unavailable
    from slack_listener.slack.client import Refused

    try:
        with opened:
            return int(args.run(args))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has gone, as `head` does.
        sys.stdout = None
        return 1
    except (SetupError, Unavailable, Refused, OSError) as error:
        complain(f"{PROGRAM}: {error}")
        return 1
